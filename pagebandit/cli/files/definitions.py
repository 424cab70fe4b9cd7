"""Reads and applies the experiment files named on a command line."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pagebandit.cli.app import AUTHOR
from pagebandit.model.experiment.definition import MOST_BYTES, Definition, parse_definition
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import edits, experiments
from pagebandit.store.experiments.experiments import Applied
from pagebandit.store.postgres.database import Database

log = logging.getLogger(__name__)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


class File(Struct, frozen=True):
    path: Path
    data: bytes
    definition: Definition


def _read(path: Path) -> File:
    with naming(path), path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
        return File(path, data, parse_definition(data))


def read_definition(path: Path) -> Definition:
    return _read(path).definition


def read_definitions(paths: Sequence[Path]) -> list[File]:
    """A folder stands for its `.toml` files. Each comes after those that it starts from."""
    found: dict[str, File] = {}
    for path in paths:
        listed = sorted(path.glob("[!.]*.[tT][oO][mM][lL]")) if path.is_dir() else [path]
        if not listed:
            raise Refusal(f"{path}: holds no .toml file")
        for file in map(_read, listed):
            other = found.setdefault(file.definition.name, file)
            if not other.path.samefile(file.path):
                raise Refusal(f"{other.path} and {file.path} both define {file.definition.name}")
    order = TopologicalSorter({name: file.definition.start_from for name, file in found.items()})
    try:
        return [found[name] for name in order.static_order() if name in found]
    except CycleError as error:
        names = " and ".join(error.args[1][1:])
        raise Refusal(f"{names} start from each other", "start_from") from None


async def apply_all(
    database: Database,
    files: Sequence[File],
    stale: Literal["refuse", "overwrite", "skip"],
    *,
    dry_run: bool = False,
    draft: bool = False,
) -> list[Applied]:
    """Applies all of the files or, if one is refused, none.

    `stale` is what becomes of a file that would undo an edit made in the dashboard.
    """
    applied = []
    async with database.transaction(dry_run=dry_run) as connection:
        for file in files:
            try:
                if stale != "overwrite":
                    with naming(file.path):
                        await edits.check_file(connection, file.definition, file.data)
            except Refusal as refusal:
                if stale == "refuse":
                    raise
                log.warning("not applied: %s", refusal)
                continue
            with naming(file.path):
                applied.append(
                    await experiments.apply(connection, file.definition, AUTHOR, draft=draft)
                )
    return applied


def describe(applied: Applied) -> str:
    lines = [f"{applied.name}:", *applied.changes] if applied.changes else []
    lines += [f"note: {warning}" for warning in applied.warnings]
    return "\n  ".join(lines) or f"{applied.name}: nothing to change"
