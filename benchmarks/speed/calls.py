"""The library's other calls: classical fits, prediction, and the use of several cores."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import neural_network

import neurotab
from benchmarks.speed.tables import mixed_table, table_of_numbers
from benchmarks.speed.timing import best_seconds
from benchmarks.speed.trainers import Shape, random_shapes
from neurotab.tables import Encoding


def _regressors(cores: int, **settings: object) -> tuple:
    settings |= {"random_state": 0}
    return neurotab.MLPRegressor(n_jobs=cores, **settings), neural_network.MLPRegressor(**settings)


def classical_fits(cores: int, seed: int) -> list[tuple[str, str]]:
    x, y = Shape((40, 1), 1).data()
    x, y = x.astype(np.float64), y.ravel().astype(np.float64)
    words = sparse.random_array((4_000, 20_000), density=0.002, format="csr", rng=seed)
    cases = {
        "One row at a time": (x[:2_000], {"batch_size": 1, "solver": "sgd", "max_iter": 2}),
        "float64": (x, {"hidden_layer_sizes": (200, 100), "max_iter": 3}),
        "L-BFGS": (x[:5_000], {"solver": "lbfgs", "max_iter": 50}),
        "Sparse input": (words, {"max_iter": 2}),
    }
    rows = []
    for name, (inputs, settings) in cases.items():
        models = _regressors(cores, **settings)
        ours, theirs = best_seconds(*(partial(m.fit, inputs, y[: inputs.shape[0]]) for m in models))
        losses = f"losses {models[0].loss_:.3f} and {models[1].loss_:.3f}"
        rows.append((f"{name}, against scikit-learn", f"{theirs / ours:.1f}× ({losses})"))
    calls = (partial(model.partial_fit, x[:32], y[:32]) for model in _regressors(cores))
    ours, theirs = best_seconds(*calls, repeats=300)
    return [*rows, ("`partial_fit` on 32 rows, against scikit-learn", f"{theirs / ours:.1f}×")]


def large_batches(cores: int, seed: int) -> list[tuple[str, str]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores

    def speedup(model: object, x: object, feed: object) -> float:
        """ONNX Runtime gets the better of one call and batches that stay in its cache."""
        ours = best_seconds(partial(model.predict, x), rounds=5)[0]  # before its threads spin
        with tempfile.TemporaryDirectory() as folder:
            model.to_onnx(Path(folder) / "model.onnx")
            session = onnxruntime.InferenceSession(Path(folder) / "model.onnx", options)

        def run(size: int) -> None:
            for start in range(0, len(x), size):
                session.run(
                    None, {i.name: feed(i)[start : start + size] for i in session.get_inputs()}
                )

        return min(best_seconds(*(partial(run, size) for size in (len(x), 4096, 512)))) / ours

    speedups = []
    for shape in random_shapes(seed):
        x, y = shape.data()
        model = _regressors(cores, hidden_layer_sizes=shape.sizes[1:-1], max_iter=1)[0]
        model.fit(x, y.ravel())
        x = np.tile(x, (3, 1))
        speedups.append(speedup(model, x, lambda _, x=x: x))
    frame, labels = mixed_table(30_000)
    model = neurotab.TableClassifier(n_jobs=cores).fit(frame[:3_000], labels[:3_000])
    columns = {name: frame[name].to_numpy() for name in frame}
    table = speedup(model, frame, lambda i: columns[i.name].reshape(-1, *i.shape[1:]))
    spread = f"{np.exp(np.log(speedups).mean()):.2f}× ({min(speedups):.2f} to {max(speedups):.2f})"
    return [
        ("Predicting a large batch, plain networks, against ONNX Runtime", spread),
        ("Predicting a large batch, the default model, against ONNX Runtime", f"{table:.2f}×"),
    ]


def against_catboost(cores: int, seed: int) -> list[tuple[str, str]]:
    from catboost import CatBoostRegressor

    speedups = []
    for rows, columns in ((1_000, 8), (4_000, 40), (8_000, 16)):
        frame, y = table_of_numbers(100_000, columns, seed)
        ours = neurotab.TableRegressor(n_jobs=cores, random_state=0).fit(frame[:rows], y[:rows])
        peer = CatBoostRegressor(thread_count=cores, verbose=0, allow_writing_files=False)
        peer.fit(frame[:rows], y[:rows])
        calls = partial(ours.predict, frame), partial(peer.predict, frame, thread_count=cores)
        mine, theirs = best_seconds(*calls, rounds=5)
        speedups.append(theirs / mine)
    spread = f"{np.exp(np.log(speedups).mean()):.2f}× ({min(speedups):.2f} to {max(speedups):.2f})"
    return [("Predicting a large batch of numbers, the default model, against CatBoost", spread)]


def one_row(cores: int, seed: int) -> list[tuple[str, str]]:
    from catboost import CatBoostClassifier

    speedups = []
    for shape in random_shapes(seed):
        x, y = shape.data()
        models = _regressors(cores, hidden_layer_sizes=shape.sizes[1:-1], max_iter=1)
        calls = (partial(model.fit(x[:99], y[:99, 0]).predict, x[:1]) for model in models)
        ours, theirs = best_seconds(*calls, repeats=300)
        speedups.append(theirs / ours)
    spread = f"{np.exp(np.log(speedups).mean()):.1f}× ({min(speedups):.1f} to {max(speedups):.1f})"
    frame, labels = mixed_table(2_000)
    peer = CatBoostClassifier(cat_features=["c0", "c1", "c2"], verbose=0, allow_writing_files=False)
    models = neurotab.TableClassifier(n_jobs=cores), peer.set_params(thread_count=cores)
    calls = (partial(model.fit(frame, labels).predict_proba, frame[:1]) for model in models)
    ours, theirs = best_seconds(*calls, repeats=300)
    return [
        ("One row, `MLPRegressor` against scikit-learn", spread),
        (
            "One row, `TableClassifier` against CatBoost",
            f"{theirs / ours:.2f}× ({ours * 1e6:.0f} µs)",
        ),
    ]


def all_cores_against_one(cores: int, seed: int) -> list[tuple[str, str]]:
    frame, labels = mixed_table()
    x, y = Shape((256, 1), 256).data()
    network = partial(neurotab.MLPRegressor, random_state=0)
    fits = {
        "ten members": (partial(neurotab.TableClassifier, neurotab.Bagging(n=10)), frame, labels),
        "the default preset": (neurotab.TableClassifier, frame, labels),
        "256-512-512-1, 256": (
            partial(network, hidden_layer_sizes=(512, 512), batch_size=256, max_iter=3),
            x,
            y[:, 0],
        ),
        "16-32-1, 32": (
            partial(network, hidden_layer_sizes=(32,), batch_size=32, max_iter=10),
            x[:, :16].copy(),
            y[:, 0],
        ),
    }
    rows = []
    for name, (make, *data) in fits.items():
        one, many = best_seconds(
            *(partial(make(n_jobs=n).fit, *data) for n in (1, cores)), rounds=5
        )
        rows.append((f"All cores against one, {name}", f"{one / many:.2f}×"))
    return rows


def encoding_share(cores: int, seed: int) -> list[tuple[str, str]]:
    rows = []
    for count in (1_000, 100_000):
        frame, labels = mixed_table(count)
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder) / "table.csv", index=False)

            def read(path: Path = path) -> None:
                table = neurotab.read_table(path)
                Encoding.fit(table).encode(table)

            fit = partial(neurotab.TableClassifier("fast", n_jobs=cores).fit, frame, labels)
            reading, fitting = best_seconds(read, fit, rounds=2)
        rows.append(
            (f'Reading and encoding {count:,} rows, of a "fast" fit', f"{reading / fitting:.1%}")
        )
    return rows
