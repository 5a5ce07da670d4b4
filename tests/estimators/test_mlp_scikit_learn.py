"""scikit-learn's estimator checks, and its own MLP tests with our classes swapped in."""

import importlib.util
from types import SimpleNamespace

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurotab import MLPClassifier, MLPRegressor, NeurotabError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# test_mlp_oracle.py checks what these do through the public attributes.
READ_PRIVATE_ATTRIBUTES = {
    "test_gradient": "_loss_grad_lbfgs",
    "test_learning_rate_warmstart": "_optimizer",
    "test_adaptive_learning_rate": "_optimizer",
}
# These match the wording of a message. They still run, and must raise the same kind of error.
MATCH_WORDING = {
    "test_nonfinite_params",
    "test_warm_start",
    "test_early_stopping_stratified",
    "test_mlp_partial_fit_after_fit",
    "test_minimum_input_sample_size",
}


def their_tests():
    """A private instance of the installed module, so that the swap reaches no one else."""
    spec = importlib.util.find_spec("sklearn.neural_network.tests.test_mlp")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sklearn.neural_network.MLPClassifier", MLPClassifier)
        patch.setattr("sklearn.neural_network.MLPRegressor", MLPRegressor)
        spec.loader.exec_module(module)
    return module


THEIRS = their_tests()
globals().update({name: test for name, test in vars(THEIRS).items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def exclusions(request, monkeypatch):
    name = request.node.originalname
    if name in READ_PRIVATE_ATTRIBUTES:
        pytest.skip(f"it reads the private {READ_PRIVATE_ATTRIBUTES[name]}")
    if request.node.name == "test_partial_fit_available[lbfgs-MLPRegressor]":
        pytest.skip("as in scikit-learn 1.9, the regressor has partial_fit under every solver")
    if name in MATCH_WORDING:
        any_wording = SimpleNamespace(raises=lambda kind, match: pytest.raises(kind))
        monkeypatch.setattr(THEIRS, "pytest", any_wording)
    # Some of their tests leave random_state at None, which draws from NumPy's global generator.
    monkeypatch.setattr("numpy.random.mtrand._rand", THEIRS.np.random.RandomState(0))


def test_mlp_diverging_loss():
    """Theirs hands back a useless network in silence, if early stopping is on."""
    with pytest.raises(NeurotabError, match="non-finite weights"):
        THEIRS.test_mlp_diverging_loss()


@pytest.fixture
def global_random_seed():
    return 42  # the default of their fixture of this name


def test_the_swap_took_effect():
    assert (THEIRS.MLPClassifier, THEIRS.MLPRegressor) == (MLPClassifier, MLPRegressor)
    absent = (READ_PRIVATE_ATTRIBUTES.keys() | MATCH_WORDING) - vars(THEIRS).keys()
    assert absent <= {"test_minimum_input_sample_size"}  # which scikit-learn 1.6 lacks


@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)
