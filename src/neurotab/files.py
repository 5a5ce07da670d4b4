"""Writing a file so that a crash, a full disk or Ctrl-C never leaves half of one."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neurotab.errors import NeurotabError

FilePath = str | os.PathLike[str]

WINDOWS = sys.platform == "win32"  # where a file that any program has open cannot be replaced
PAUSES = (0.05, 0.2, 1.0)  # seconds, for a virus scanner to let go of a new file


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
        with _naming(path), _beside(destination):
            if WINDOWS and destination.exists():
                _replace(destination, destination)  # changes nothing, but fails if it is open


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block ends normally."""
    with _naming(path):
        if _is_stream(Path(path)):  # /dev/null or a pipe must be written to, not replaced
            yield Path(path)
            return
        destination = Path(path).resolve()  # write through a symbolic link
        with _beside(Path(path)) as temporary:
            yield temporary
            with temporary.open("rb+") as written:
                _sync(written.fileno())
            if destination.is_file():
                shutil.copymode(destination, temporary)
            _replace(temporary, destination)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has what it wanted
        raise
    except OSError as error:
        raise NeurotabError(f"Cannot write {path}: {error.strerror or error}.") from error


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A new empty file in the destination's folder, where a rename is atomic."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise NeurotabError(f"Cannot write {path}: there is no folder {path.parent}.")
    # Not tempfile: its files are private to their owner, and this one becomes the result.
    temporary = folder / f".{path.stem[:40]}.{secrets.token_hex(8)}.tmp{path.suffix}"
    try:
        temporary.touch(exist_ok=False)
        yield temporary
    finally:
        with suppress(OSError):  # it is gone, or an error that matters more is on its way
            temporary.unlink()


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # a network drive does not know this call
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _replace(source: Path, destination: Path) -> None:
    if not WINDOWS:
        source.replace(destination)
        return
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with suppress(PermissionError):
            source.replace(destination)
            return
    raise PermissionError("another program has it open; close it there")
