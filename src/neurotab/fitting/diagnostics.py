"""Signs of trouble in a table, before a fit and after it."""

from neurotab.data.dataset import Dataset, Options
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.tables import (
    heavy_tail_notes,
    infer_task,
    shuffled_dates_note,
    target_marker_problems,
)
from neurotab.tables.encoding.summary import changed_cells
from neurotab.tables.labels import is_number_gap
from neurotab.tables.notes import Notify


def checked_task(data: Dataset, options: Options, notify: Notify) -> str:
    """Inferred, if it is not given. Refuses a target that seems to hold a marker for gaps."""
    task = options.task
    if task is None:
        task, doubtful = infer_task(data.y)
        doubt = (
            "The target has a few whole numbers: if they are classes, use --task classification."
        )
        notify([doubt] * doubtful)
    if task == "regression" and not options.keep_outliers:
        for problem in target_marker_problems(data.y):
            raise NeurotabError(problem)
    squared = options.loss in (None, "squared")
    notify(heavy_tail_notes(data.y) if task == "regression" and squared else ())
    return str(task)


def doubts(model: Model, data: Dataset, options: Options) -> list[str]:
    """Reasons why the score may not mean what it seems to."""
    found = [
        f"The target has a class {quoted(label)}: if it marks a gap, use --missing (missing=)."
        for label in model.target.classes.ravel().tolist()
        if isinstance(label, str) and is_number_gap(label)
    ]
    if model.encoding.reading is None:  # a file has told of these as it was read
        found += [note for column in model.encoding.used for note in changed_cells(column)]
    shuffled = options.time is None and options.cv is None and data.validation is None
    dates = shuffled and model.summary.cv_score and shuffled_dates_note(model.encoding)
    return [*found, dates] if dates else found
