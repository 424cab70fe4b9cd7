"""The command tree, and the options and output that commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Learns which title, image and button to show each visitor.",
    epilog="Every option is also a variable: --data-dir is PAGEBANDIT_DATA_DIR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AUTHOR = "command line"
DATA_DIR = Path(".pagebandit")
DataDir = Annotated[
    Path, typer.Option(help="Holds the private Postgres, the admin token and the spool.")
]
DatabaseUrl = Annotated[
    str | None, typer.Option(help="A Postgres to use instead of the private one.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Name = Annotated[str, typer.Argument(help="The experiment's name.")]


def print_json(result: Any) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def print_table(headings: list[str], rows: list[list[Any]], *, left: int = 1) -> None:
    """The first `left` columns are text, and the rest figures. No cell is read as markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [
        Column(Text(heading), justify="left" if i < left else "right", overflow="fold")
        for i, heading in enumerate(headings)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
