"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurotab import Bagging, Net, TableClassifier, TableRegressor

LEARNER = Bagging(Net(16, epochs=10, min_steps=100), n=2)
UNAVOIDABLE = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A row given twice falls into other folds and batches than one row of weight 2.",
)


@pytest.mark.filterwarnings("ignore::neurotab.NeurotabWarning")
@parametrize_with_checks(
    [TableClassifier(LEARNER, n_jobs=1), TableRegressor(LEARNER, n_jobs=1)],
    expected_failed_checks=lambda estimator: UNAVOIDABLE,
)
def test_check_estimator(estimator, check):
    check(estimator)
