"""What a model remembers of its fit. A loss or a metric that was not finite is None in a file."""

from typing import TypedDict

from neurotab.model.thresholds import Curve
from neurotab.records import Count, Finite, Record

StoredMetrics = dict[str, Finite | dict[str, dict[str, Finite | None]] | None]


class Entry(TypedDict):
    """A line of the leaderboard."""

    member: str
    loss: Finite | None
    weight: Finite | None
    seconds: Finite


class Period(TypedDict):
    """Of a backtest: its rows were scored by models of earlier ones."""

    first: str
    last: str
    rows: Count
    score: StoredMetrics


class Outline(Record, frozen=True):
    """How one member's training went. Each list of losses is empty, or has one for each epoch."""

    path: str
    stopped: str
    best_epoch: Finite
    epochs: list[Finite]
    training_loss: list[Finite | None]
    validation_loss: list[Finite | None]

    def __post_init__(self) -> None:
        if {len(self.training_loss), len(self.validation_loss)} - {0, len(self.epochs)}:
            raise ValueError("A learning curve is not whole")


class Summary(Record, frozen=True):
    rows: Count = 0
    seconds: Finite = 0.0
    constant_scores: tuple[Finite, ...] = ()  # of a guess that knows only the mean target
    cv_score: StoredMetrics | None = None
    baseline_score: StoredMetrics | None = None  # that guess's, on the same rows
    leaderboard: tuple[Entry, ...] = ()
    members: tuple[Outline, ...] = ()
    crosses: tuple[tuple[str, ...], ...] = ()  # the columns of each that the model uses
    formulas: tuple[str, ...] = ()  # such as "debt / income"
    agreement: dict[str, Finite | None] | None = None  # of a compact model with its original
    periods: tuple[Period, ...] = ()
    curve: Curve | None = None  # of two classes' held-out rows

    def crosses_found(self) -> list[str]:
        """A sentence on any crosses, and one on any formulas."""
        names = [
            " × ".join(columns) if columns[1:] else f"each {columns[0]}" for columns in self.crosses
        ]
        found = {"Took as categories": names, "Added as columns": self.formulas}
        return [f"{what}: {'; '.join(own)}." for what, own in found.items() if own]
