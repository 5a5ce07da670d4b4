"""Signs of trouble in a table, before a fit and after it."""

from neurotab.data.dataset import Dataset, Options
from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.model.model import Model
from neurotab.tables import infer_task, shuffled_dates_note, target_marker_problems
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
    return str(task)


def doubts(model: Model, data: Dataset, options: Options) -> list[str]:
    """Reasons why the score may not mean what it seems to."""
    found = [
        f"The target has a class {quoted(label)}: if it marks a gap, use --missing (missing=)."
        for label in model.target.classes.ravel().tolist()
        if isinstance(label, str) and is_number_gap(label)
    ]
    shuffled = options.time is None and options.cv is None and data.validation is None
    dates = shuffled and model.summary.cv_score and shuffled_dates_note(model.encoding)
    return [*found, dates] if dates else found
