"""Dataclasses to plain JSON data and back, checked against their annotations."""

import dataclasses
import sys
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from neurotab.errors import NeurotabError

Record = TypeVar("Record")


def damaged(what: str) -> NeurotabError:
    return NeurotabError(f"The model file is damaged: {what}.")


def to_plain(value: Any) -> Any:
    """Fields that have their default value are left off."""
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {
            field.name: to_plain(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if getattr(value, field.name) not in (field.default, {})
        }
    return value


def from_plain(record: type[Record], data: Any, where: str | None = None) -> Record:
    """`record` is a dataclass or any annotation that one may have. Errors call it `where`."""
    built: Record = _checked(record, data, where or record.__name__.lower())
    return built


@cache
def _annotations(record: type) -> dict[str, Any]:
    return get_type_hints(record)


def _checked(hint: Any, data: Any, where: str) -> Any:
    if hint is Any:
        return data
    if hint is float:
        if type(data) in (int, float) and abs(data) <= sys.float_info.max:  # refuses NaN too
            return float(data)
    elif hint in (str, int, bool, type(None)):
        if type(data) is hint:
            return data
    elif isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = _annotations(hint)
        if isinstance(data, dict) and data.keys() <= hints.keys():
            values = {name: _checked(hints[name], item, name) for name, item in data.items()}
            try:
                return hint(**values)
            except TypeError:
                raise damaged(f"its entry '{where}' is incomplete") from None
    else:
        return _checked_generic(get_origin(hint), get_args(hint), data, where)
    raise damaged(f"its entry '{where}' is not valid")


def _checked_generic(origin: Any, options: tuple[Any, ...], data: Any, where: str) -> Any:
    if origin is Literal and isinstance(data, str) and data in options:
        return data
    if origin is tuple and isinstance(data, list):
        return tuple(_checked(options[0], item, where) for item in data)
    if origin is dict and isinstance(data, dict):
        return {_checked(str, k, where): _checked(options[1], v, where) for k, v in data.items()}
    if origin in (Union, UnionType):  # always `X | None`
        return None if data is None else _checked(options[0], data, where)
    raise damaged(f"its entry '{where}' is not valid")
