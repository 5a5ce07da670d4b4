"""The target: labels to class indices and back, or numbers as they are."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from neurotab.errors import NeurotabError
from neurotab.messages import counted, listed, quoted
from neurotab.records import Finite, Record
from neurotab.tables.frames.cells import Floats, Text, as_text
from neurotab.tables.labels import LabelIndex, find_slips, label_of, truth_of
from neurotab.tables.limits import MAX_CLASSES
from neurotab.tables.names import locate
from neurotab.tables.parsing.ambiguity import AmbiguousError, Batch
from neurotab.tables.parsing.inference import infer_type, read_as
from neurotab.tables.parsing.spelling import Spelling
from neurotab.tables.target.columns import TargetColumn, target_columns

Task = Literal["classification", "regression"]
TargetKind = Literal["binary", "multiclass", "multilabel", "regression"]


@dataclass(frozen=True, eq=False)
class Target:
    kind: TargetKind
    names: tuple[str, ...]
    classes: NDArray[Any]  # sorted: (classes,), or (labels, 2) for multilabel; empty for regression
    flat: bool  # y was one-dimensional
    # The classes as the caller had them, if they are not numbers or text but dates, intervals...
    objects: NDArray[Any] | None = None

    @property
    def labels(self) -> NDArray[Any]:
        return self.classes if self.objects is None else self.objects

    @property
    def width(self) -> int:
        """The number of scores that a model of it gives."""
        return len(self.classes if self.kind == "multiclass" else self.names)

    @classmethod
    def fit(cls, y: Any, task: Task) -> "Target":
        if task not in ("classification", "regression"):
            raise NeurotabError(f"The task must be classification or regression, not {task!r}.")
        columns, flat, _ = target_columns(y)
        names = tuple(column.name for column in columns)
        for column in columns:
            _refuse_gaps(column.name, column.gaps())
        if task == "regression":
            for column in columns:
                _numbers(column)
            return cls("regression", names, np.empty(0), flat)
        classes = [_classes(column) for column in columns]
        if len(columns) > 1:
            return cls("multilabel", names, _label_pairs(names, classes), flat)
        if len(classes[0]) == 1:
            raise NeurotabError(
                f"The target {quoted(names[0])} has only one class, {quoted(classes[0][0])}: "
                "there is nothing to tell apart."
            )
        plain, objects = _with_objects(columns[0], classes[0])
        return cls("binary" if len(plain) == 2 else "multiclass", names, plain, flat, objects)

    def encode(self, y: Any) -> Floats:
        """(rows, k): the class index, or 0 and 1 per label, or the values."""
        columns, _, named = target_columns(y)
        if len(columns) != len(self.names):
            raise NeurotabError(
                f"The target has {counted(len(columns), 'column')}, "
                f"but had {len(self.names)} in training."
            )
        positions = [i for i in locate([c.name for c in columns], self.names) if i is not None]
        if named and len(positions) == len(columns):
            columns = [columns[position] for position in positions]
        out = np.empty((len(columns[0].gaps()), len(columns)))
        for j, column in enumerate(columns):
            _refuse_gaps(column.name, column.gaps())
            if self.kind == "regression":
                out[:, j] = _numbers(column)
            else:
                out[:, j] = _indices(column, np.atleast_2d(self.classes)[j])
        return out

    def decode(self, indices: Any) -> NDArray[Any]:
        """The inverse of `encode`. Classes come back as (rows,), as does a flat regression."""
        values = np.asarray(indices)
        if self.kind == "regression":
            return values.reshape(-1) if self.flat else values.reshape(-1, len(self.names))
        if self.kind == "multilabel":
            return np.asarray(self.classes[np.arange(len(self.names)), values.astype(np.intp)])
        return self.classes[values.reshape(-1).astype(np.intp)]

    def own_labels(self, indices: Any) -> NDArray[Any]:
        """As `decode`, but with classes in the caller's own type."""
        return self.decode(indices) if self.objects is None else self.objects[indices.reshape(-1)]

    def stored(self) -> "StoredTarget":
        dtype = "str" if self.classes.dtype.kind == "U" else self.classes.dtype.name
        own = "" if self.objects is None else self.objects.dtype.name
        if self.objects is not None and all(type(label) is dt.date for label in self.objects):
            own = "date"
        own = own if own in _DATE_TYPES else ""
        return StoredTarget(self.kind, self.names, self.classes.tolist(), dtype, self.flat, own)


Label = bool | int | Finite | str
_DTYPES = {"str", "object", *(np.dtype(code).name for code in "?bhilqBHILQefd")}
_DATE_TYPES = {f"datetime64[{unit}]": f"M8[{unit}]" for unit in ("D", "s", "ms", "us", "ns")}
_DATE_TYPES["date"] = "M8[D]"


class StoredTarget(Record, frozen=True):
    kind: TargetKind
    names: Annotated[tuple[str, ...], Meta(min_length=1)]
    classes: list[Label | list[Label]]
    dtype: str
    flat: bool
    dates: str = ""  # the classes' own type, if they are dates without a zone

    def target(self) -> Target:
        """A problem is raised as a clause."""
        count = len(self.names)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            classes = np.array(self.classes, self.dtype if self.dtype in _DTYPES else "no type")
            shape = {"regression": (0,), "binary": (2,), "multilabel": (count, 2)}
            if (
                classes.shape == shape.get(self.kind, (max(3, len(classes)),))
                and (count == 1 or (self.kind in ("regression", "multilabel") and not self.flat))
                and classes.tolist() == self.classes
                and all(len(set(row)) == len(row) for row in np.atleast_2d(classes).tolist())
            ):
                return Target(self.kind, self.names, classes, self.flat, self._dates(classes))
        raise NeurotabError("its description of the target is not valid")

    def _dates(self, classes: NDArray[Any]) -> NDArray[Any] | None:
        if not self.dates or self.kind not in ("binary", "multiclass"):
            return None
        dates = classes.astype(str).astype(_DATE_TYPES[self.dates])
        return dates.astype(object) if self.dates == "date" else dates


def _refuse_gaps(name: str, gaps: NDArray[np.bool_]) -> None:
    if gaps.any():
        rows = np.flatnonzero(gaps).tolist()
        raise NeurotabError(
            f"The target {quoted(name)} is missing (NaN) or infinite in {counted(len(rows), 'row')}"
            f" ({listed(rows, quote=False)}, counting from 0): fill them or remove those rows."
        )


def _numbers(column: TargetColumn) -> Floats:
    if not isinstance(column.cells, Text):
        return column.cells.astype(np.float64)
    try:
        parsed = infer_type(column.cells, column.name, Spelling())
        if parsed is None or parsed.kind != "number":
            parsed = read_as(column.cells, "number", column.name, Spelling(), Batch(), binary=True)
        values = parsed.values
    except AmbiguousError:
        raise
    except NeurotabError:
        raise NeurotabError(
            f"The target {quoted(column.name)} holds text ({listed(column.cells.labels, 3)}), and "
            "regression needs numbers: use --task classification (TableClassifier)."
        ) from None
    _refuse_gaps(column.name, ~np.isfinite(values))
    return values


def _classes(column: TargetColumn) -> NDArray[Any]:
    cells = column.cells
    if isinstance(cells, Text):
        used = np.flatnonzero(cells.counts()).tolist()
        classes = np.array(sorted({cells.labels[i] for i in used}), dtype=object)
    else:
        classes = np.unique(cells)
        if len(classes) > 2 and classes.dtype.kind == "f" and (classes % 1 != 0).any():
            raise NeurotabError(
                f"Unknown label type: the target {quoted(column.name)} is continuous, not classes; "
                "use --task regression (TableRegressor), or give the labels as text."
            )
    if len(classes) > MAX_CLASSES:
        raise NeurotabError(
            f"The target {quoted(column.name)} has {len(classes):,} classes and the limit is "
            f"{MAX_CLASSES:,}: if it is a quantity, use --task regression (TableRegressor)."
        )
    return classes


def _with_objects(
    column: TargetColumn, classes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """If the caller's labels are not numbers or text, those too, and both in their order."""
    if getattr(getattr(column.source, "dtype", None), "kind", "O") in "biufU":
        return classes, None
    if isinstance(column.cells, Text):
        rows = np.zeros(len(column.cells.labels), np.intp)
        rows[column.cells.index] = np.arange(len(column.cells.index))
        used = np.flatnonzero(column.cells.counts()).tolist()
        row_of = {column.cells.labels[i]: rows[i] for i in used}
        rows = np.array([row_of[label] for label in classes])
    else:
        rows = np.unique(column.cells, return_index=True)[1]
    objects = column.own_values(rows)
    plain = str if classes.dtype == object else (int, float, np.number, np.bool_)
    if all(isinstance(x, plain) and not isinstance(x, Enum | np.timedelta64) for x in objects):
        return classes, None
    try:
        order = np.argsort(objects)
    except TypeError:
        return classes, objects
    return classes[order], objects[order]


def _label_pairs(names: tuple[str, ...], classes: list[NDArray[Any]]) -> NDArray[Any]:
    pairs = []
    for name, values in zip(names, classes, strict=True):
        if len(values) == 1 and values.dtype != object and values[0] in (0, 1):
            values = np.array([0, 1], dtype=values.dtype)  # a label that no training row has
        if len(values) != 2:
            found = "only one class" if len(values) == 1 else f"{len(values):,} classes"
            raise NeurotabError(
                f"With several target columns each must have two values, but {quoted(name)} has "
                f"{found}: fit a model for each column."
            )
        pairs.append(values)
    if len({pair.dtype for pair in pairs}) > 1:
        return np.array([pair.tolist() for pair in pairs], dtype=object)
    return np.array(pairs)


def _indices(column: TargetColumn, classes: NDArray[Any]) -> NDArray[np.intp]:
    known = [label_of(label) for label in classes]
    index = LabelIndex(known, case_matters=find_slips(dict.fromkeys(known, 1)) is None)
    text = as_text(column.cells)
    found = np.array([index.find(label) for label in text.labels], dtype=np.intp)
    truths = [truth_of(label) for label in known]
    if sorted(truths) == [0, 1]:  # yes for true, or 1 for yes
        for position in np.flatnonzero(found < 0):
            truth = truth_of(text.labels[position])
            found[position] = truths.index(truth) if truth in truths else -1
    unseen = [text.labels[i] for i in np.flatnonzero((found < 0) & (text.counts() > 0))]
    if unseen:
        raise NeurotabError(
            f"The target {quoted(column.name)} has labels not seen in training ({listed(unseen)}); "
            f"the classes are {listed(known, 8)}."
        )
    return found.take(text.index)
