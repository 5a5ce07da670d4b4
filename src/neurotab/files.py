"""Writing a file so that a crash, a full disk or Ctrl-C never leaves half of one."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurotab.errors import NeurotabError

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, a destination that cannot be written or is an input."""
    destination = Path(path)
    if destination.is_dir():
        raise NeurotabError(f"Cannot write {path}: it is a folder; give a file name.")
    if destination.exists():
        if any(Path(source).exists() and destination.samefile(source) for source in inputs):
            raise NeurotabError(f"Cannot write {path}: it is also an input; choose another name.")
        if not os.access(destination, os.W_OK):
            raise NeurotabError(f"Cannot write {path}: the file is read-only.")
    if not _is_stream(destination):
        _create_beside(destination).unlink()


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block ends normally."""
    if _is_stream(Path(path)):  # /dev/null or a pipe must be written to, not replaced
        yield Path(path)
        return
    destination = Path(path).resolve()  # write through a symbolic link
    temporary = _create_beside(Path(path))
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if destination.is_file():
            shutil.copymode(destination, temporary)
        temporary.replace(destination)
    except OSError as error:
        raise NeurotabError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _create_beside(path: Path) -> Path:
    """A new empty file in the destination's folder, where a rename is atomic."""
    folder = path.resolve().parent
    # Not tempfile: its files are private to their owner, and this one becomes the result.
    temporary = folder / f".{path.stem[:40]}.{secrets.token_hex(4)}.tmp{path.suffix}"
    try:
        temporary.touch(exist_ok=False)
    except FileNotFoundError:
        raise NeurotabError(f"Cannot write {path}: there is no folder {path.parent}.") from None
    except OSError as error:
        raise NeurotabError(f"Cannot write {path}: {error.strerror or error}.") from error
    return temporary
