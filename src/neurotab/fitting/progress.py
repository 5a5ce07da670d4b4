"""The progress bar of a fit."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(verbose: bool | int | str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. "auto" shows a bar only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty() if verbose == "auto" else verbose):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Training", total=1)
        yield lambda done: bar.update(task, completed=done)
