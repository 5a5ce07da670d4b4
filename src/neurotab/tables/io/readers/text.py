"""Bytes to text."""

from collections import Counter
from typing import IO
from unicodedata import category

from neurotab.errors import NeurotabError
from neurotab.messages import quoted
from neurotab.tables.limits import MAX_LINE

_BLOCK = 1 << 12
_NOT_TEXT = (
    "It is not in a known table format, or is text in an unexpected encoding: if it is text, name "
    "its encoding with --encoding (encoding=)."
)


def detect_encoding(data: bytes, notes: list[str]) -> str:
    """Only lines that are not ASCII tell anything. Without any, UTF-8 is likeliest to follow."""
    blocks = range(0, len(data), _BLOCK)
    start = next((i for i in blocks if not data[i : i + _BLOCK].isascii()), 0)
    first_line = data[: data.find(b"\n", 0, _BLOCK) % _BLOCK + 2]
    if 0 in first_line or data.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16 or UTF-32
        sample = data[: 64 * _BLOCK]
    else:
        lines = data[start : start + 64 * _BLOCK].replace(b"\0", b"").splitlines(True)
        sample = b"".join(line for line in lines if not line.isascii())
    if not sample:
        return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if encoding is None:
        raise NeurotabError(_NOT_TEXT)
    if not encoding.lower().startswith("utf") and not sample.isascii():
        notes.append(f"Read the text as {encoding}; if accents look wrong, use --encoding.")
    return encoding


def decode(data: bytes, encoding: str, separator: str | None, errors: str = "strict") -> str:
    """With \\n for every line's end. Some encodings take any bytes, so binary ones are refused."""
    try:
        text = data.decode(encoding, errors).removeprefix("\ufeff")
    except LookupError:
        raise NeurotabError(f"There is no text encoding called {quoted(encoding)}.") from None
    except ValueError:
        raise NeurotabError(_NOT_TEXT) from None
    uses = Counter(text[:_BLOCK].replace(separator or " ", " "))
    if "\0" not in text[:_BLOCK].partition("\n")[0]:  # some exports pad their values with it
        del uses["\0"]
    odd = [n for x, n in uses.items() if category(x) in ("Cc", "Cn", "Co") and not x.isspace()]
    if sum(odd) > max(2, uses.total() / 20):
        raise NeurotabError(_NOT_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_lines(file: IO[bytes], head: bytes) -> bytes:
    """`head` and the rest of the file. A line that is too long is refused before it is all read."""
    blocks = [head]
    room = MAX_LINE - len(head) + _line_start(head)
    while block := file.read(room + 1):
        start = _line_start(block)
        room = MAX_LINE - len(block) + start if start else room - len(block)
        if room < 0:
            raise line_too_long()
        blocks.append(block)
    return b"".join(blocks)


def _line_start(block: bytes) -> int:
    """Of the last line."""
    start = block.rfind(b"\n") + 1
    return max(start, block.rfind(b"\r", start) + 1)


def line_too_long() -> NeurotabError:
    return NeurotabError(f"It has a line of over {MAX_LINE >> 20} MiB, which is the limit.")
