"""The command tree, and the options and output that commands share."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from pagebandit.model.refusal import Refusal

app = typer.Typer(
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
Step = Annotated[str | None, typer.Option(help="A funnel's step; by default the first.")]
Many = list[str] | None  # This is the type of an option that may be repeated.


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pagebandit {version('pagebandit')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learns which title, image and button to show each visitor."""


def parse_pairs(pairs: Many, example: str = "title=bold") -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise Refusal(f"{pair!r} should look like {example}")
    return dict(pair.split("=", 1) for pair in pairs or ())


def parse_list(lists: Many) -> list[str]:
    """The items of an option that may be repeated, or hold commas."""
    return [item for many in lists or () for one in many.split(",") if (item := one.strip())]


def note(text: str) -> None:
    """On standard error, so that results stay clean."""
    print(f"note: {text}", file=sys.stderr)


def printable(text: str) -> str:
    """Without the characters by which a visitor's or a page's text could steer a terminal."""
    return "".join(filter(str.isprintable, text))


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def print_json(result: Any) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def print_change(change: str, json: bool) -> None:
    if json:
        print_json({"change": change})
    else:
        print(change)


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
