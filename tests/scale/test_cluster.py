"""A real scheduler and two worker processes, on the loopback address."""

import os
import signal
import threading
import time

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster

from neurotab import Bagging, Boosting, Net, Stacking, TableClassifier, TableRegressor
from neurotab.data.source import Source
from neurotab.engine import threads
from neurotab.fitting.fit import fit_model
from neurotab.fitting.settings import Settings
from neurotab.scheduling import cluster, worker

SMALL = Net((16,), epochs=5)
ENDLESS = Bagging(Net((16,), epochs=1e7), 4)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture
def client(running):
    running.wait_for_workers(2, timeout=120)
    return running


def trained_by(client):
    """How many networks each worker has trained."""

    def count(dask_worker):
        log = dask_worker.state.log
        return sum(str(e[0]).startswith("neurotab-") and e[1] == "put-in-memory" for e in log)

    return client.run(count)


def eventually(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def is_idle(client):
    busy = client.run(lambda dask_worker: len(dask_worker.data) + len(dask_worker.state.executing))
    return not any(busy.values())


def fit_churn(table, learner, time_limit=None, **options):
    settings = Settings(model=learner, time_limit=time_limit)
    return fit_model(Source(table, "churn"), settings, n_jobs=-1, **options).model


def test_both_workers_train_and_the_model_is_the_local_one(client, table, contents, monkeypatch):
    model = TableRegressor(Stacking([Bagging(Boosting(SMALL, 2), 2)], combiner=Bagging(SMALL, 2)))
    X, y = table.drop("spend"), table["spend"]
    local = contents(model.fit(X, y).model_)
    sent, scatter = [], cluster.Cluster._scatter
    monkeypatch.setattr(
        cluster.Cluster, "_scatter", lambda self, x: sent.append(x) or scatter(self, x)
    )
    before = trained_by(client)
    with joblib.parallel_config(backend="dask"):
        assert contents(model.fit(X, y).model_) == local
    assert [count > before[name] for name, count in trained_by(client).items()] == [True, True]
    assert sum(x is sent[0] for x in sent) == 1 and len(sent[0]) == table.height
    eventually(lambda: is_idle(client))


@pytest.mark.parametrize(("own_limit", "expected"), [("", 6), ("3", 3)])
def test_later_fits_here_keep_their_threads(client, own_limit, expected, monkeypatch):
    monkeypatch.setattr(threads, "performance_cores", lambda: 6)
    monkeypatch.setattr(threads, "_FIRST_LIMIT", own_limit)
    assert os.environ["OMP_NUM_THREADS"] == "1"  # which the cluster has left behind
    assert threads.thread_count(-1) == expected
    assert client.submit(threads.thread_count, -1).result() == 1


def test_the_command_sends_a_table_on_disk(client, table, neurotab, contents):
    fit = "fit train.csv -t churn --model bagging --set epochs=3 --memory 100kB"
    neurotab(f"{fit} -o local.ntab")
    before = sum(trained_by(client).values())
    neurotab(f"{fit} -o remote.ntab --cluster {client.scheduler.address}")
    assert sum(trained_by(client).values()) == before + 5
    assert contents("remote.ntab") == contents("local.ntab")


def test_a_worker_that_joins_late_gets_the_parts_of_a_table(client, table):
    first, second = client.nthreads()
    part = client.scatter([table["age"].to_numpy()[:, None]], workers=[first], hash=False)[0]

    def total(parts):
        from distributed import get_worker

        return parts.store(get_worker()).matrix.sum()

    found = client.submit(total, worker.Chunks([part.key] * 2), workers=[second]).result()
    assert found == pytest.approx(2 * table["age"].sum())


def test_the_time_limit_holds_and_progress_comes_back(client, table):
    shares = []
    with joblib.parallel_config(backend="dask"):
        model = fit_churn(table, ENDLESS, time_limit=1.5, on_progress=shares.append)
    assert {member.stopped for member in model.summary.members} == {"the time limit was reached"}
    assert len(shares) > 4  # more than the one that each network's end gives


def test_ctrl_c_stops_the_workers(client, table):
    once = threading.Lock()

    def interrupt(_):
        if once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)

    with joblib.parallel_config(backend="dask"), pytest.raises(KeyboardInterrupt):
        fit_churn(table, ENDLESS, on_progress=interrupt)
    eventually(lambda: is_idle(client))


def test_a_fit_inside_a_task_stays_on_its_worker(client, table):
    before = trained_by(client)
    fit = joblib.delayed(TableClassifier(SMALL).fit)
    with joblib.parallel_config(backend="dask"):
        models = joblib.Parallel()(fit(table["age", "city"], table["churn"]) for _ in range(2))
    assert models[0].cv_score_["accuracy"] > 0.85 and trained_by(client) == before


@pytest.mark.parametrize("victims", [1, 2])
def test_workers_killed_in_the_middle_change_nothing(client, table, contents, victims):
    learner, pids = Bagging(Net((16,), epochs=40), 6), list(client.run(os.getpid).values())
    doomed = pids[:victims]

    def kill(done):
        while 1 / 6 <= done < 1 and doomed:
            psutil.Process(doomed.pop()).kill()

    with joblib.parallel_config(backend="dask"):
        model = fit_churn(table, learner, on_progress=kill)
    assert not doomed
    assert contents(model) == contents(fit_churn(table, learner))
    eventually(lambda: len(client.nthreads()) == 2)
    assert len(set(pids) - set(client.run(os.getpid).values())) == victims


def test_an_address_that_is_none_is_a_clear_error(table, neurotab, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.1)
    result = neurotab("fit train.csv -t churn -o m.ntab --cluster nonsense://127.0.0.1", status=2)
    assert "No Dask scheduler answers" in result.err
