"""`assign` and `upload` on users' files, through the same code as the service's calls."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from pagebandit.cli.files import naming
from pagebandit.model.postbacks import read_status
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.service import batches, uploads
from pagebandit.service.batches import Batch, Roster
from pagebandit.service.catalog import Catalog
from pagebandit.service.decisions import Decisions
from pagebandit.service.recorder import EventCall, Recorder, event_call
from pagebandit.service.uploads import Refused, Uploaded
from pagebandit.store.database import Database
from pagebandit.store.tables import Row, Table, table_writer


def _note(file: Path, what: str, names: set[str]) -> None:
    """A misspelt heading would otherwise pass unseen."""
    if names:
        print(f"note: {file} {what}: {', '.join(map(repr, sorted(names)))}", file=sys.stderr)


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
        table = Table(file, [column, *balance], kinds)
        _note(file, "has no column for these context fields", kinds.keys() - set(table.columns))

        def recipient(line: int, row: Row) -> tuple[Any, Row]:
            lines.append(line)
            return row[column], row

        rows = table.rows(numbers=[field for field, kind in kinds.items() if kind == "number"])
        await roster.read(
            (recipient(*row) for row in rows),
            lambda position: f"line {lines[position]}" if position < len(lines) else None,
        )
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


async def upload_file(
    database: Database, name: str | None, file: Path, renamed: dict[str, str]
) -> Uploaded:
    """The errors' rows are the file's lines. A file that cannot be read stores nothing."""
    columns = {field: field for field in EventCall.__struct_fields__}
    for field in renamed.keys() - columns.keys():
        raise Refusal(f"{field!r} is not one of {', '.join(columns)}", "--column")
    columns = {f: c for f, c in columns.items() if c not in renamed.values()} | renamed
    with naming(file):
        table = Table(file, renamed.values(), columns.values())
        if not {columns.get("visit"), columns.get("visitor")} & set(table.columns):
            raise Refusal("needs a column `visit` or `visitor`; or name it: --column visitor=Email")
        _note(file, "has columns that are not read", set(table.columns) - set(columns.values()))
        rows = list(table.rows(numbers=[columns.get("value", "")], times=[columns.get("time", "")]))

    def read(numbered: tuple[int, Row]) -> EventCall:
        fields = {field: numbered[1].get(column) for field, column in columns.items()}
        if status := fields.get("status"):
            fields["status"] = read_status(status, {})
        if (moment := fields.get("time")) is not None:
            if moment % DAY == 0:  # a bare date, which may be the day of the visit itself
                moment = max(moment, min(moment + DAY - 1, time.time()))
            fields["time"] = datetime.fromtimestamp(moment, UTC).isoformat()
        return event_call(fields)

    catalog = Catalog(database)
    live = None if name is None else await catalog.named(name)
    result = await uploads.upload(Recorder(database, catalog), rows, read, live)
    result.errors = [Refused(rows[error.row][0], error.error) for error in result.errors]
    return result
