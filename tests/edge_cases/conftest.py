import pytest
from edge_cases.support import LEARNERS

from neurotab import TableClassifier, TableRegressor


@pytest.fixture(params=LEARNERS.values(), ids=list(LEARNERS))
def learner(request):
    return request.param


@pytest.fixture
def regressor(learner):
    return lambda **options: TableRegressor(learner, **{"n_jobs": 1} | options)


@pytest.fixture
def classifier(learner):
    return lambda **options: TableClassifier(learner, **{"n_jobs": 1} | options)
