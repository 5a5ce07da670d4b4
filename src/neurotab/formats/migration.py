"""Brings the description of an earlier model format up to the present one."""

from collections.abc import Callable
from typing import Any

from neurotab.errors import NeurotabError
from neurotab.model.objective import OBJECTIVES


def _from_format_1(description: dict[str, Any]) -> None:
    """It lacks the estimator's settings, so they are those that the model shows."""
    summary, columns = description["summary"], description["encoding"]["columns"]
    regression = description["target"]["kind"] == "regression"
    loss = summary.pop("loss", "squared" if regression else "cross_entropy")
    quantile = summary.pop("quantile", 0.5)
    description["loss"] = str(OBJECTIVES[loss](parameter=quantile))
    settings = description["settings"] = {"loss": description["loss"]} if regression else {}
    for setting, names in {
        "ignore": [c["name"] for c in columns if c.get("left_out") == "ignored on request"],
        "categorical": [c["name"] for c in columns if c.get("levels")],
    }.items():
        if names:
            settings[setting] = {"type": "Items", "items": names, "mutable": True}
    # It took every time with a zone in UTC, and two-digit years as 1969 to 2068.
    reading = description["encoding"].get("reading") or {}
    spellings = [c.setdefault("spelling", {}) for c in columns if c["kind"] in ("date", "time")]
    for name, kind in zip(reading.get("names", ()), reading.get("kinds", ()), strict=True):
        if kind == "date":
            spellings.append(reading.setdefault("spellings", {}).setdefault(name, {}))
    for spelling in spellings:
        spelling |= {"zone": "UTC", "last_year": 2068}
    if regression and description["outputs"].get("residuals"):
        description["outputs"]["held_out"] = summary["rows"]  # or fewer
    if not regression:
        outputs = description["outputs"]
        positive = None if outputs.get("positive", 1) else description["target"]["classes"][0]
        settings |= {"threshold": outputs.get("threshold"), "positive": positive}


_STEPS: list[Callable[[dict[str, Any]], None]] = [_from_format_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(description: Any, version: int) -> None:
    """In place. The result is checked as any description is."""
    try:
        for step in _STEPS[version - 1 :]:
            step(description)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise NeurotabError(f"its description is not one of format {version}") from None
