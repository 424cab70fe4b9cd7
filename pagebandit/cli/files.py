"""Reads and applies the experiment files named on a command line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from pagebandit.cli.app import AUTHOR
from pagebandit.model.definition import MOST_BYTES, Definition, parse_definition
from pagebandit.model.refusal import Refusal
from pagebandit.store import experiments
from pagebandit.store.database import Database
from pagebandit.store.experiments import Applied


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


def read_definition(path: Path) -> Definition:
    with naming(path), path.open("rb") as file:
        return parse_definition(file.read(MOST_BYTES + 1))


def read_definitions(paths: Sequence[Path]) -> dict[Path, Definition]:
    """A folder stands for its `.toml` files. Each comes after those that it starts from."""
    found: dict[str, tuple[Path, Definition]] = {}
    for path in paths:
        files = sorted(path.glob("[!.]*.toml")) if path.is_dir() else [path]
        if not files:
            raise Refusal(f"{path}: holds no .toml file")
        for file in files:
            definition = read_definition(file)
            other, _ = found.setdefault(definition.name, (file, definition))
            if not other.samefile(file):
                raise Refusal(f"{other} and {file} both define {definition.name}")
    order = TopologicalSorter({name: d.start_from for name, (_, d) in found.items()})
    try:
        return dict(found[name] for name in order.static_order() if name in found)
    except CycleError as error:
        raise Refusal(
            f"{' and '.join(error.args[1][1:])} start from each other", "start_from"
        ) from None


async def apply_all(
    database: Database, definitions: dict[Path, Definition], *, dry_run: bool = False
) -> list[Applied]:
    """Applies all of the files or, if one is refused, none."""
    applied = []
    async with database.transaction(dry_run=dry_run) as connection:
        for path, definition in definitions.items():
            with naming(path):
                applied.append(await experiments.apply(connection, definition, AUTHOR))
    return applied


def describe(applied: Applied) -> str:
    lines = [f"{applied.name}:", *applied.changes] if applied.changes else []
    return "\n  ".join(lines) or f"{applied.name}: nothing to change"
