"""Tables and the plot of an accuracy run."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.accuracy.ours import FACTORS
from benchmarks.accuracy.peers import PEERS
from benchmarks.markdown import print_table

NAMES = {
    "catboost": "CatBoost",
    "catboost_bagged": "CatBoost, five folds",
    "lightgbm": "LightGBM",
    "realmlp": "RealMLP",
    "sklearn_mlp": "scikit-learn MLP",
}


def by_table(records: pd.DataFrame, column: str) -> pd.DataFrame:
    """(tables, models): geometric means over seeds."""
    return records.pivot_table(column, "table", "model", gmean, sort=False)


def ratios(records: pd.DataFrame, column: str, base: str) -> pd.DataFrame:
    values = by_table(records, column)
    return values.div(values[base], axis=0)


def print_tables(records: pd.DataFrame, base: str) -> None:
    errors, times = ratios(records, "error", base), ratios(records, "seconds", base)
    others = records.query("task != 'multiclass'").table.unique()
    rows = [
        [model, gmean(errors[model]), gmean(errors[model][others]), errors[model].max()]
        for model in errors
    ]
    head = ["Model", "Error", "Without multiclass", "Worst table", "Time"]
    print_table(head, [[*row, gmean(times[row[0]])] for row in rows])

    own = by_table(records, "error")[base], by_table(records, "seconds")[base]
    rest = [model for model in errors if model != base]
    rows = [
        [table, f"{own[0][table]:.4g}", f"{own[1][table]:.2f}"]
        + [f"{errors[model][table]:.3f} ({times[model][table]:.2f})" for model in rest]
        for table in errors.index
    ]
    print_table(["Table", f"{base}: error", "seconds", *rest], rows)

    rows = []
    for model, fits in records[~records.model.isin(PEERS)].groupby("model", sort=False):
        fits = fits.reindex(columns=[*fits, *{"coverage", *map(str, FACTORS)} - set(fits)])
        coverage = fits.groupby("table").coverage.mean().dropna()
        losses = fits[list(map(str, FACTORS))].dropna()
        gain = 1 - min(losses.mean()) / losses["1.0"].mean() if len(losses) else np.nan
        covered = f"{coverage.min():.3f} to {coverage.max():.3f}"
        skill = gmean(fits.cv_over_baseline)
        rows.append([model, gmean(fits.cv_over_test), skill, covered, gain])
    head = ["Model", "cv_score_ / test", "cv_score_ / baseline", "90% coverage", "Rescaling gain"]
    print_table(head, rows)


def plot(records: pd.DataFrame, base: str, path: Path) -> None:
    from matplotlib.figure import Figure

    errors, times = (ratios(records, column, base).apply(gmean) for column in ("error", "seconds"))
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="0.85", linewidth=1, zorder=0)
    for model in errors.index.intersection([*PEERS, "fast", "default", "best"]):
        point, colour = (times[model], errors[model]), "0.35" if model in PEERS else "#c2410c"
        axes.scatter(*point, color=colour, s=45)
        label = NAMES.get(model, f'neurotab "{model}"')
        axes.annotate(label, point, (0, 8), textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="Processor time, as a multiple of CatBoost's (lower is better)")
    axes.set(ylabel="Test error, as a multiple of CatBoost's")
    axes.set_title(f"Geometric means over {records.table.nunique()} tables, all at their defaults")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
