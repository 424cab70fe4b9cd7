"""`assign` on a file of recipients, through the same code as the service's call."""

from pathlib import Path
from typing import Any

import msgspec

from pagebandit.cli.app import note
from pagebandit.cli.files.definitions import naming
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide import batches
from pagebandit.service.decide.batches import Batch, Roster
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.decisions import Decisions
from pagebandit.store.files.summary_rows import Row
from pagebandit.store.files.tables import TableFile
from pagebandit.store.files.writing import table_writer
from pagebandit.store.postgres.database import Database


async def assign_file(
    database: Database,
    name: str,
    file: Path,
    column: str,
    balance: list[str],
    step: str | None,
    confirm: bool,
) -> Batch:
    catalog = Catalog(database)
    live = await catalog.named(name)
    kinds, roster, lines = live.experiment.definition.context, Roster(live.experiment, balance), []
    with naming(file):
        table = TableFile(file, [column, *balance], kinds)
        # A heading may be misspelt, and its column would then be lost in silence.
        if lacking := sorted(kinds.keys() - set(table.columns)):
            note(f"{file} has no column for these context fields: {', '.join(map(repr, lacking))}")

        def recipient(line: int, row: Row) -> tuple[Any, Row]:
            if row[column] is None:
                at = table.where(line, column)
                raise Refusal("is empty; give this recipient an id, or delete the row", at)
            lines.append(line)
            return row[column], row

        numbers = [field for field, kind in kinds.items() if kind == "number"]
        await roster.read(
            (recipient(*row) for row in table.rows(ids=[column], numbers=numbers)),
            lambda position: f"line {lines[position]}" if position < len(lines) else None,
        )
    for text in table.notes:
        note(f"{file}: {text}")
    decisions = Decisions(database, catalog)
    return await batches.assign(decisions, live, catalog.secret, roster, step, confirm)


def write_batch(batch: Batch, out: Path | None, column: str) -> None:
    """Beside each variant's name comes its value, or each key of it, ready for a mail merge."""
    cells = {
        feature: {name: {"variant": name, **_parts(value)} for name, value in values.items()}
        for feature, values in batch.values.items()
    }
    keys = [
        (feature, key)
        for feature, variants in cells.items()
        for key in dict.fromkeys(key for name in sorted(variants) for key in variants[name])
    ]
    headings = [column, "visit", "group", *(f"{feature}_{key}" for feature, key in keys)]
    if len(set(headings)) < len(headings):
        raise Refusal("two columns of the result would have one name; use --json")
    with table_writer(out, dict.fromkeys(headings, str)) as write:
        write(
            [a.visitor, a.visit, a.group, *(cells[f][a.variants[f]].get(key) for f, key in keys)]
            for a in batch.assignments
        )


def _parts(value: Any) -> dict[str, str]:
    return {
        key: part if isinstance(part, str) else msgspec.json.encode(part).decode()
        for key, part in (value if isinstance(value, dict) else {"value": value}).items()
    }
