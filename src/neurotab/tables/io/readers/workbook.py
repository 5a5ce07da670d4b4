"""A sheet of an Excel or OpenDocument workbook."""

from typing import Any

import polars as pl

from neurotab.errors import NeurotabError
from neurotab.messages import listed, quoted
from neurotab.tables.io.grid import Grid, stripped
from neurotab.tables.limits import check_extent

# A length of time arrives as a date, that long after the workbook's day 0 in 1899 or 1904.
_EARLY = r"^(?:189\d|190[0-9])-\d\d-\d\d \d\d:"


def is_workbook(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheet(data: bytes, sheet: str | int | None, notes: list[str]) -> Grid:
    import fastexcel

    from neurotab.tables.io.readers.sheet_extent import vast_sheets

    def load(name: str, dtype: Any) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))

    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names if sheet is None else [_sheet_name(book.sheet_names, sheet)]
        vast = vast_sheets(data, names)
        texts = {name: load(name, "string") for name in names if name not in vast}
        # The first sheet, unless it is a mere cover or note beside a much larger one.
        sizes = {n: vast[n][2] if n in vast else texts[n].height * texts[n].width for n in names}
        name = next((name for name, size in sizes.items() if 20 * size >= max(sizes.values())), "")
        if name in vast:
            check_extent(*vast[name], "delete the stray cells far from the table")
        if not sizes.get(name):
            raise NeurotabError("The sheet is empty.")
        columns = list(map(_exact_numbers, texts[name], load(name, "float")))
        timed = [i for i, column in enumerate(columns) if _has_durations(column)]
        lengths = load(name, "duration") if timed else pl.DataFrame()
    except NeurotabError:
        raise
    except BaseException as error:
        # Rust's panics are no Exception, and each library has a class of its own for them.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise NeurotabError(
            "It is not a workbook that can be opened: it is damaged, protected by a password, or "
            "a ZIP archive to unpack first."
        ) from None
    for i in timed:
        columns[i] = _with_durations(columns[i], lengths[:, i])
    if others := [other for other in names if other != name]:
        notes.append(f"Read the sheet {quoted(name)}; --sheet can choose {listed(others)}.")
    return Grid(stripped(pl.DataFrame(columns)))


def _sheet_name(names: list[str], sheet: str | int) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    name = (by_number | {name.casefold(): name for name in names}).get(str(sheet).casefold())
    if name is None:
        raise NeurotabError(f"There is no sheet {quoted(sheet)}; it has {listed(names, 12)}.")
    return name


def _exact_numbers(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, a number is rounded to nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return (
        numbers.cast(pl.String).zip_with(rounded, text).alias(text.name) if rounded.any() else text
    )


def _has_durations(text: pl.Series) -> bool:
    """Dates of the same years, such as birthdays, have no time of day."""
    early = text.filter(text.str.contains(_EARLY))
    return len(early) > 0 and bool(
        (early.str.contains(r"^(?:189|1900|1904-01)") | ~early.str.ends_with(" 00:00:00")).any()
    )


def _with_durations(text: pl.Series, lengths: pl.Series) -> pl.Series:
    """As 26:30:00. Among later dates, an early one is a date too."""
    if text.filter(lengths.is_not_null()).str.contains(r"^(?:19[3-9]|[2-9])").any():
        return text.str.replace(r"^1899-12-3[01] ", "")
    milliseconds = pl.col("ms").abs()

    def part(unit: int, digits: int, limit: int) -> pl.Expr:
        return (milliseconds // unit % limit).cast(pl.String).str.zfill(digits)

    sign = pl.when(pl.col("ms") < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    parts = part(3_600_000, 2, 2**62), part(60_000, 2, 60), part(1000, 2, 60), part(1, 3, 1000)
    clock = pl.format("{}{}:{}:{}.{}", sign, *parts).str.strip_suffix(".000")
    written = lengths.dt.total_milliseconds().to_frame("ms").select(clock).to_series()
    return written.zip_with(lengths.is_not_null(), text).alias(text.name)
