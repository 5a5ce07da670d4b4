"""Training from disk. `--memory` makes a small table count as a long one."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from neurotab.formats.model_file import load_model
from neurotab.learners.net.job import NetJob
from neurotab.storage import disk, interleaving
from neurotab.storage.disk import DiskStore
from neurotab.tables.encoding import sampling, survey
from neurotab.training.batches import Batches

NET = "--model net --set hidden=16 --set epochs=8 --threads 1"
LONG = "--memory 100kB"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(disk, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(DiskStore, "chunk_rows", 1500)
    monkeypatch.setattr(DiskStore, "statistics_rows", 2000)


def files_here():
    return sorted(path.name for path in Path().iterdir())


def both(neurotab, options, file="train.csv"):
    """The models from memory and from disk."""
    assert "chunks" not in neurotab(f"fit {file} {options} -o memory.ntab").err
    assert "chunks" in neurotab(f"fit {file} {options} -o disk.ntab {LONG}").err
    return load_model("memory.ntab"), load_model("disk.ntab")


@pytest.mark.parametrize("count", [5, 1021, 8000])
def test_interleaved_rows_lie_in_the_stated_order(tmp_path, monkeypatch, count):
    monkeypatch.setattr(interleaving, "BUFFER_BYTES", 20_000)
    rows = np.arange(3.0 * count).reshape(-1, 3)
    matrix = DiskStore(
        interleaving.interleave(np.array_split(rows, 5), count), tmp_path, count
    ).matrix
    assert (matrix == rows[interleaving.interleaved_order(count)]).all()
    assert sorted(interleaving.interleaved_order(count)) == list(range(count))


def test_an_epoch_visits_every_row_once_in_blocks_that_are_fair_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "BLOCK_BYTES", 1 << 24)
    count = 640_000
    rows, classes = np.arange(count), np.arange(count) * 100 // count  # a sorted table
    store = DiskStore.of([classes[interleaving.interleaved_order(count), None]], tmp_path)
    matrix, batches = store.matrix, Batches(rows, 1000, np.random.default_rng(0), store)
    first, second = (np.concatenate([batches.take(5)[0] for _ in range(128)]) for _ in range(2))
    assert (np.sort(first) == rows).all() and (np.sort(second) == rows).all()
    assert (first != second).any()
    for window in first.reshape(disk.FEWEST_BLOCKS // disk.WINDOW_BLOCKS, -1):
        assert len(np.unique(window // 10_000)) == disk.WINDOW_BLOCKS
        assert np.bincount(matrix[window, 0]) == pytest.approx([800] * 100, rel=0.1)
    sample = store.sample(rows, 20_000)
    assert sample.max() < 20_000
    assert np.bincount(matrix[sample, 0]) / len(sample) == pytest.approx([0.01] * 100, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [
        f"-t churn {NET}",
        f"-t churn {NET} --group shop --class-weight balanced",
        f"-t churn {NET} --validation train.csv",
        f"-t spend {NET} --time day --weight age",
        f"-t spend {NET} --set target_encoding=true --set embedding=0 --set ramps=8",
        "-t spend -t age --model logistic --cv 3",
        "-t churn --model boosting --set rounds=3 --set hidden=8 --set epochs=5",
        "-t churn --model bagging --set resample=bootstrap --set n=2 --set epochs=5",
    ],
)
def test_the_encoding_is_the_same_and_the_score_as_good(table, neurotab, options):
    memory, stored = both(neurotab, options)
    assert stored.encoding == memory.encoding and stored.summary.rows == table.height
    name = "r2" if "r2" in memory.summary.cv_score else "auc"
    scores = [model.summary.cv_score[name] for model in (memory, stored)]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
    assert files_here() == ["disk.ntab", "memory.ntab", "train.csv"]


def test_a_sorted_file_trains_as_well_as_a_shuffled_one(table, neurotab):
    table.sort("churn", "age").write_csv("sorted.csv")
    losses = []
    for name in ("train", "sorted"):
        neurotab(f"fit {name}.csv -t churn {NET} {LONG} -o m.ntab")
        losses.append(json.loads(neurotab("evaluate m.ntab train.csv --json").out)["log_loss"])
    assert losses[1] == pytest.approx(losses[0], abs=0.01) and losses[0] < 0.3


def test_what_a_sample_would_miss_is_still_known(table, neurotab, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 200)
    row = pl.int_range(pl.len())
    table.with_columns(
        counter=row + 1,
        age=pl.when(row != 3210).then("age"),
        spend=pl.when(row == 2345).then(1e12).otherwise("spend"),
        city=pl.when(row.is_in([5, 3500])).then(pl.lit("Rome")).otherwise("city"),
        churn=pl.when(row == 777).then(pl.lit("YES")).otherwise("churn"),
        seldom=pl.when(row > 3995).then(row / 7),
        flag=(row == 1234).cast(pl.Int8),
        pair=pl.format("p{}", row // 2),
        word=pl.format("w{}", row),
    ).write_csv("rare.csv")
    memory, stored = both(neurotab, f"-t churn {NET}", "rare.csv")
    for field in ("kind", "left_out", "gaps", "low", "high", "parts", "levels"):
        found, right = ([getattr(c, field) for c in m.encoding.columns] for m in (stored, memory))
        assert found == right, field
    assert stored.target.classes.tolist() == ["no", "yes"]


def test_levels_beyond_counting_are_noted(table, neurotab, monkeypatch):
    monkeypatch.setattr(survey, "MOST_LEVELS", 20)
    assert "'shop' has over 20 levels" in neurotab(f"fit train.csv -t churn {NET} {LONG} -o m").err


def test_rows_without_a_target_or_a_weight_are_left_out(table, neurotab):
    row = pl.int_range(pl.len())
    churn, weight = pl.when(row >= 1500).then("churn"), (row < 3900).cast(pl.Int8)
    table.with_columns(churn, weight=weight).write_csv("gaps.csv")
    result = neurotab(f"fit gaps.csv -t churn --weight weight {NET} {LONG} -o m.ntab")
    assert "Skipped 1,500 rows with a gap" in result.err and "from 2,400 rows" in result.out


def open_temporary_files():
    links = Path("/proc/self/fd").glob("*") if psutil.LINUX else ()
    return [link for link in links if Path.cwd() in link.resolve().parents]


def test_ctrl_c_leaves_no_file(table, neurotab, monkeypatch):
    def interrupt(job, watch):
        assert isinstance(job.problem.store, DiskStore) and files_here() == ["train.csv"]
        raise KeyboardInterrupt

    monkeypatch.setattr(NetJob, "run", interrupt)
    neurotab(f"fit train.csv -t churn {NET} {LONG} -o m.ntab", status=130)
    assert files_here() == ["train.csv"]


def test_a_full_disk_is_a_clear_error(table, neurotab, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    result = neurotab(f"fit train.csv -t churn {NET} {LONG} -o m.ntab", status=2)
    assert "No space left on device" in result.err and "--scratch" in result.err
    assert files_here() == ["train.csv"] and not open_temporary_files()


def test_bad_options_are_named(table, neurotab):
    assert "such as 500MB" in neurotab("fit train.csv -t churn -o m --memory 5", status=2).err
    assert "not a folder" in neurotab("fit train.csv -t churn -o m --scratch no", status=2).err
