"""The list of commands, and how errors and warnings reach the user."""

import errno
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from neurotab.cli.commands.compact import compact
from neurotab.cli.commands.compile import compile
from neurotab.cli.commands.demo import demo
from neurotab.cli.commands.evaluate import evaluate
from neurotab.cli.commands.export import export
from neurotab.cli.commands.fit import fit
from neurotab.cli.commands.inspect import inspect
from neurotab.cli.commands.predict import predict
from neurotab.cli.commands.report import report
from neurotab.cli.commands.threshold import threshold
from neurotab.cli.console import note, say
from neurotab.errors import NeurotabError, NeurotabWarning
from neurotab.files import WINDOWS

MISTAKE, FAILURE = 2, 1  # exit statuses
UsageError: Any = typer.BadParameter.__base__  # Typer has no public name for it

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, inspect, fit, predict, evaluate, threshold, compact, report, export, compile):
    app.command()(command)


@app.callback(invoke_without_command=True)
def neurotab(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Neural networks for tables. Results go to standard output, and notes to standard error."""
    if version:
        from importlib import metadata

        say(f"neurotab {metadata.version('neurotab')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def run(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. Typer ends quietly on Ctrl-C and on a closed pipe."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", NeurotabWarning)
            warnings.showwarning = lambda message, *_, **__: note([f"Warning: {message}"])
            # On Windows, Typer would expand an argument such as ? into file names.
            options: Any = {"standalone_mode": False, "windows_expand_args": False}
            return typer.main.get_command(app).main(arguments, "neurotab", **options) or 0
    except NeurotabError as error:
        problem, status = str(error), MISTAKE
    except UsageError as error:
        problem, status = " ".join(error.format_message().split()), MISTAKE
    except MemoryError:
        problem, status = "There is not enough memory: use fewer rows or a smaller model.", FAILURE
    except OSError as error:  # such as a full disk behind standard output
        if WINDOWS and error.errno == errno.EINVAL and error.filename is None:
            return FAILURE  # how a closed pipe shows there
        problem, status = f"{error.strerror or error}.", FAILURE
    note([f"Error: {problem}"])
    return status


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not fail in a narrow locale
        sys.stdout.reconfigure(errors="backslashreplace")
    # Most of a short command is imports, whose objects the collector would walk again and again.
    gc.set_threshold(100_000)
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # not one that nohup ignores
            signal.signal(number, _unwind)
    status = run()
    try:
        print(end="", flush=True)
    except OSError:  # which has been reported, and Python would report again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = status or FAILURE
    gc.freeze()  # and once more at exit
    sys.exit(status)


def _unwind(number: int, _: object) -> NoReturn:
    """Leave as on Ctrl-C, through every `finally`, and with the status that a shell expects."""
    sys.exit(128 + number)
