"""`upload` on a file of conversions, through the same code as the service's call."""

import time
from datetime import UTC, datetime
from pathlib import Path

from pagebandit.cli.app import note
from pagebandit.cli.files import naming
from pagebandit.model.postbacks import read_status
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.service import uploads
from pagebandit.service.catalog import Catalog
from pagebandit.service.recorder import EventCall, Recorder, event_call
from pagebandit.service.uploads import Refused, Uploaded
from pagebandit.store.database import Database
from pagebandit.store.tables import Row, Table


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
        if unread := sorted(set(table.columns) - set(columns.values())):  # perhaps misspelt
            note(f"{file} has columns that are not read: {', '.join(map(repr, unread))}")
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
