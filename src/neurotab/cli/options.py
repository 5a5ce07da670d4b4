"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from neurotab.tables import TableFile


def column_option(help: str, *flags: str) -> Any:
    return Option(*flags, metavar="COLUMN", help=help, show_default=False)


ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file written by fit.")]
TablePath = Annotated[str, Argument(metavar="TABLE", help="A file or a folder; - is stdin.")]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Cores to use. The default is all of them.")
]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="Such as 4GB. A table that needs more is read in chunks."),
]
Categorical = Annotated[list[str] | None, column_option("Take it as categories. Repeatable.")]
Text = Annotated[list[str] | None, column_option("Read it for its words. Repeatable.")]
Ignore = Annotated[list[str] | None, column_option("Leave it out. Repeatable.")]
Weight = Annotated[str | None, column_option("It holds each row's weight, and is not an input.")]


@dataclass(frozen=True)
class Reader:
    """The options of every command that reads a table, named as `TableFile` names them."""

    sheet: Annotated[
        str | None, Option(metavar="NAME", help="An Excel sheet's name, or its number from 1.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="VALUE", help="One more marker for a gap. Repeatable.")
    ] = None
    header: Annotated[
        bool | None, Option(help="Whether the file has column names.", show_default=False)
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="One character, tab or space.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text encoding, such as cp1250.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="How to read 01/02/03.")
    ] = None

    def file(self, path: str) -> "TableFile":
        from neurotab.tables import TableFile

        return TableFile(path, **vars(self))


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's parameter `reader: Reader` with the options that make one."""
    shared = inspect.signature(Reader).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reader"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    @functools.wraps(command)
    def with_reader(**options: Any) -> None:
        reader = Reader(**{name: options.pop(name) for name in shared})
        command(reader=reader, **options)

    with_reader.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reader.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_reader
