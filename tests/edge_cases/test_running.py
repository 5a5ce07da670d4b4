"""Divergence, threads, processes, interruption and the size of the file."""

import _thread
import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from edge_cases.support import SMALL, error, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from neurotab import Bagging, Boosting, Net, NeurotabWarning, Stacking, TableRegressor
from neurotab.data.source import Source
from neurotab.engine.threads import thread_count
from neurotab.fitting.fit import fit_model
from neurotab.fitting.settings import Settings

X, Y = sample()
NEW, NEW_Y = sample(seed=1)
AROUND = {
    "net": lambda net: net,
    "bagging": lambda net: Bagging(net, n=2),
    "boosting": lambda net: Boosting(net, rounds=2),
    "stacking": lambda net: Stacking([Bagging(net, n=2)]),
}


@pytest.mark.parametrize("around", AROUND.values(), ids=list(AROUND))
@pytest.mark.parametrize("early_stopping", [True, False])
def test_a_step_size_that_diverges(around, early_stopping, tmp_path):
    net = Net(16, optimizer="sgd", learning_rate=1e4, epochs=20, early_stopping=early_stopping)
    with pytest.warns(NeurotabWarning, match="diverged"):
        model = TableRegressor(around(net), n_jobs=1).fit(X, Y)
    assert error(model, NEW, NEW_Y) < 1.5
    model.save(tmp_path / "model.ntab")


def test_threads_and_batches_change_nothing(regressor):
    one, eight = (regressor(n_jobs=n).fit(X, Y) for n in (1, 8))
    expected = one.predict(NEW)
    assert_array_equal(eight.predict(NEW), expected)
    assert_allclose([one.predict(NEW[i : i + 1])[0] for i in range(5)], expected[:5], atol=1e-4)
    parts = [NEW[start::8] for start in range(8)] * 3
    with ThreadPoolExecutor(8) as pool:
        for start, part in enumerate(pool.map(eight.predict, parts)):
            assert_allclose(part, expected[start % 8 :: 8], atol=1e-4)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    def size(rows):
        model = TableRegressor(Bagging(Net(16, epochs=1), n=2), n_jobs=1).fit(*sample(rows))
        model.save(tmp_path / "model.ntab")
        return (tmp_path / "model.ntab").stat().st_size

    assert size(100_000) < size(1000) + 4000  # the learning curves have a few more points


@pytest.mark.parametrize("around", AROUND.values(), ids=list(AROUND))
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_fit_and_leaves_no_thread(around, threads):
    before, reports = set(threading.enumerate()), []

    def interrupt_once(done):
        reports.append(done)
        if len(reports) == 1:
            _thread.interrupt_main()

    endless = around(Net(16, epochs=100_000, early_stopping=False))
    with pytest.raises(KeyboardInterrupt):
        fit_model(Source(X, Y), Settings(model=endless), n_jobs=threads, on_progress=interrupt_once)
    assert max(reports) < 0.5
    assert set(threading.enumerate()) == before


def test_inside_a_parallel_grid_search():
    def scores(n_jobs):
        grid = {"model__model__hidden": [(2,), (16,)]}
        search = GridSearchCV(TableRegressor(Bagging(SMALL, n=2)), grid, cv=2, n_jobs=n_jobs)
        return search.fit(X, Y).cv_results_["mean_test_score"]

    assert_array_equal(scores(2), scores(1))
    assert scores(1).max() > 0.9
    for backend in ("loky", "threading"):  # the workers have the cores, so each fit takes one
        with joblib.parallel_config(backend):
            assert joblib.Parallel(-1)([joblib.delayed(thread_count)(-1)] * 2) == [1, 1]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_in_a_forked_process():
    model = TableRegressor(Bagging(SMALL, n=2), n_jobs=2).fit(X, Y)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(
        target=lambda: results.put([model.predict(NEW), model.fit(X, Y).predict(NEW)]), daemon=True
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of forking beside any thread
        child.start()
    try:
        assert_array_equal(results.get(timeout=60), np.tile(model.predict(NEW), (2, 1)))
    finally:
        child.kill()
        child.join()
