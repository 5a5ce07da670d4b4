"""How delimited text is written, judged from its first lines: separator, quotes and preamble."""

import re
from collections import Counter
from typing import NamedTuple

from neurotab.tables.parsing.inference import looks_like_value

DOUBLE_QUOTED = r'"[^"]*(?:""[^"]*)*"'
SINGLE_QUOTED = r"'(?:[^'\\\n]|''|\\.)*'"

# Ties go to the earlier one: in "1,5;2,5" the commas are decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_SIZE = 200, 4_000_000
_MARKER = r"[ \t]*(?:#+|%+|//)"
_MARKED_LINES = re.compile(rf"(?:(?:{_MARKER}.*|[ \t]*)\n)*+")
_ONE_NUMBER = re.compile(r"-?\d+(,\d+)?")
# A run of spaces, or a space between two numbers that does not mark thousands.
_SPACED = re.compile(r"\S  +\S|(?<!\S)-?[\d.]++ (?!\d{3}\b)-?[\d.]++(?!\S)")


class Dialect(NamedTuple):
    separator: str  # " " stands for any run of spaces and tabs
    single_quotes: bool = False  # they enclose values, as double ones do

    @property
    def quoted(self) -> str:
        return f"(?:{DOUBLE_QUOTED}|{SINGLE_QUOTED})" if self.single_quotes else DOUBLE_QUOTED

    def rows(self, lines: list[str]) -> list[list[str]]:
        """Enough to count fields by: a quoted one comes back as a quotation mark."""
        text = "\n".join(lines)
        if '"' in text or self.single_quotes:
            marks = r" \t" if self.separator == " " else re.escape(self.separator)
            field = rf"(?<![^{marks}\n]) {{0,40}}{self.quoted} {{0,40}}(?![^{marks}\n])"
            text = re.sub(field, ' " ', text)
        return [line.split(self.separator.strip(" ") or None) for line in text.split("\n")]

    def usual_width(self, lines: list[str]) -> tuple[int, int]:
        """The commonest number of fields above one, and how many lines have it."""
        if self.separator != " " and not any(self.separator in line for line in lines):
            return 1, 0
        widths = Counter(len(row) for row in self.rows(lines) if len(row) > 1)
        return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def first_lines(text: str, start: int = 0) -> list[str]:
    lines = text[start : start + _SAMPLE_SIZE].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    return [line for line in lines if line.strip()]


def sample_lines(text: str) -> list[str]:
    """The first lines below any block of comments."""
    marked = _MARKED_LINES.match(text)
    return first_lines(text, marked.end() if marked else 0) or first_lines(text)


def is_all_comments(text: str) -> bool:
    return bool(_MARKED_LINES.fullmatch(text))


def find_dialect(lines: list[str], separator: str | None) -> Dialect:
    plain = Dialect(separator or _separator(lines, False))
    enclosed = re.compile(rf"(?<![^\s{_SEPARATORS}]){SINGLE_QUOTED}(?![^\s{_SEPARATORS}])")
    if not any("'" in line and enclosed.search(line) for line in lines):
        return plain
    single = Dialect(separator or _separator(lines, True), True)
    if single.rows(lines) == Dialect(single.separator).rows(lines):  # only words inside a field
        return plain
    return max(single, plain, key=lambda dialect: dialect.usual_width(lines)[1])


def _separator(lines: list[str], single_quotes: bool) -> str:
    found = {mark: Dialect(mark, single_quotes).usual_width(lines) for mark in _SEPARATORS}
    best = max(found, key=lambda mark: found[mark][1])
    width, agreeing = found[best]
    if not lines or (
        best == ","
        and "," not in lines[0]
        and all(_ONE_NUMBER.fullmatch(x.strip()) for x in lines[1:])
    ):
        return ";"  # one column of numbers with decimal commas
    spaces = Dialect(" ", single_quotes)
    has_decimals = best == "," and all(map(_ONE_NUMBER.fullmatch, lines[-1].split()))
    if (has_decimals or agreeing <= len(lines) / 2) and _spaces_agreeing(lines, spaces) > agreeing:
        return " "
    if best == "\t" and agreeing and _has_spaces_for_tabs(lines, agreeing, spaces):
        return " "
    return best if agreeing > len(lines) / 4 or (agreeing > 1 and width > 2) else ","


def _has_spaces_for_tabs(lines: list[str], agreeing: int, spaces: Dialect) -> bool:
    """Runs of either must cut more lines alike than tabs alone do, or as many and show why."""
    some = [line[:200] for line in lines[-20:]]
    is_mixed = sum(bool(_SPACED.search(line)) for line in some) > len(some) / 2
    has_spaced_names = "\t" not in lines[0] and _values(lines[1].split()) > 0.5
    needed = agreeing if is_mixed else agreeing + (1 if has_spaced_names else 3)
    rows = lines[:1] + [line for line in lines[1:] if re.search(r"[\t0-9]", line)]  # not prose
    return needed <= len(rows) and _spaces_agreeing(rows, spaces) >= needed


def _spaces_agreeing(lines: list[str], spaces: Dialect) -> int:
    """How many lines runs of spaces cut alike; 0 if they only part the words of one column."""
    rows = spaces.rows(lines)
    later = rows[len(rows) // 2 :]
    width = Counter(map(len, later)).most_common(1)[0][0]
    even = [row for row in later if len(row) == width]
    if width < 2 or len(even) < 0.8 * len(later):
        return 0
    row = even[0]
    has_name = len(rows[0]) < width and len(rows[1]) == width and _values(rows[1]) > 0
    if has_name and (width == 2 or looks_like_value(" ".join(row))):
        return 0
    is_named = len(rows[0]) == width > 2 and not _values(rows[0])
    if ":" in "".join(row) and not is_named:  # a date and its time
        return 0
    share = _values(row) + row.count('"') / width
    return sum(len(row) == width for row in rows) if share >= (0.25 if is_named else 0.5) else 0


def _values(row: list[str]) -> float:
    """The share of a row's first fields that are numbers, dates or times."""
    return sum(looks_like_value(cell.strip()[:80]) for cell in row[:40]) / max(len(row[:40]), 1)


def part_preamble(text: str, dialect: Dialect, sample: list[str]) -> tuple[list[str], str]:
    """The lines of comments and prose above the table, and the text from there on."""
    width, is_spaced = dialect.usual_width(sample)[0], dialect.separator == " "
    marked = _MARKED_LINES.match(text)
    above = []
    for line in text[: marked.end() if marked else 0].split("\n")[:-1]:
        is_remark = not line.strip() or re.match(rf"{_MARKER}(?: |$)|##", line)
        if not is_remark and len(dialect.rows([line])[0]) == width:  # such as #id or #ff0000
            break
        above.append(line)
    rest = text[sum(map(len, above)) + len(above) :]
    if not rest or rest.isspace():
        return [], text
    if above and above[-1].strip():  # NumPy, among others, writes the names as the last comment
        names = re.sub(f"^{_MARKER}", "", above[-1]) if is_spaced else above[-1]
        rows = [dialect.rows([line])[0] for line in (names, sample[0], sample[-1])]
        if len(rows[0]) == width and (_values(rows[1]) or not _values(rows[2])):
            return above[:-1], f"{names}\n{rest}"
    if is_spaced:
        lines = rest[:_SAMPLE_SIZE].split("\n", _SAMPLE_LINES)[: _SAMPLE_LINES // 2]
        prose = lines[: _prose_lines([dialect.rows([line])[0] for line in lines], width)]
        return above + prose, rest[sum(map(len, prose)) + len(prose) :]
    return above, rest


def _prose_lines(rows: list[list[str]], width: int) -> int:
    """Cut at its spaces, prose would look like rows of names."""
    count = 0
    for position, row in enumerate(rows):
        if _values(row) == 1 or (len(row) == width and _values(row) + row.count('"') / width > 0.3):
            # R leaves out the name of the first column.
            return count - (count == position > 0 and len(rows[position - 1]) == width - 1)
        if len(row) != width:
            count = position + 1
    return 0
