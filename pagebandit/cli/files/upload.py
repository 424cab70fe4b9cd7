"""`upload` on a file of conversions, through the same code as the service's call."""

import time
from array import array
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pagebandit.cli.app import note
from pagebandit.cli.files.definitions import naming
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.model.web.postbacks import read_status
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.events import uploads
from pagebandit.service.events.recorder import EventCall, Recorder, event_call
from pagebandit.service.events.uploads import Refused, Uploaded
from pagebandit.store.files.summary_rows import Row
from pagebandit.store.files.tables import TableFile
from pagebandit.store.postgres.database import Database

FAR_FUTURE = 2**33  # in 2242


async def upload_file(
    database: Database, name: str | None, file: Path, renamed: dict[str, str]
) -> Uploaded:
    """The errors' rows are the file's lines. A file that cannot be read stores nothing."""
    events, catalog = read_events(file, renamed), Catalog(database)
    live = None if name is None else await catalog.named(name)
    result = await uploads.upload(Recorder(database, catalog), events, as_call, live)
    result.errors = [Refused(events.lines[error.row], error.error) for error in result.errors]
    return result


class EventFile:
    """Rows by the fields of an event. It is read twice, to be checked whole but not kept whole."""

    def __init__(self, file: Path, columns: dict[str, str], required: Collection[str]) -> None:
        table = TableFile(file, required, columns.values())
        if not {columns.get("visit"), columns.get("visitor")} & set(table.columns):
            raise Refusal("needs a column `visit` or `visitor`; or name it: --column visitor=Email")
        if unread := sorted(set(table.columns) - set(columns.values())):  # perhaps misspelt
            note(f"{file} has columns that are not read: {', '.join(map(repr, unread))}")
        numbers, times = [columns.get("value", "")], [columns.get("time", "")]
        ids = [columns.get(field, "") for field in ("visit", "visitor", "id")]
        self._rows = partial(table.rows, ids=ids, numbers=numbers, times=times)
        self._columns = {f: c for f, c in columns.items() if c in table.columns}
        self.lines = array("Q", (line for line, _ in self._rows()))
        for text in table.notes:
            note(f"{file}: {text}")

    def __iter__(self) -> Iterator[Row]:
        return ({f: row[c] for f, c in self._columns.items()} for _, row in self._rows())


def read_events(file: Path, renamed: dict[str, str]) -> EventFile:
    columns = {field: field for field in EventCall.__struct_fields__}
    for field in renamed.keys() - columns.keys():
        raise Refusal(f"{field!r} is not one of {', '.join(columns)}", "--column")
    columns = {f: c for f, c in columns.items() if c not in renamed.values()} | renamed
    with naming(file):
        return EventFile(file, columns, renamed.values())


def as_call(row: Row) -> EventCall:
    fields = dict(row)
    if status := fields.get("status"):
        fields["status"] = read_status(status, {})
    if (moment := fields.get("time")) is not None:
        if moment % DAY == 0:  # a bare date, which may be the day of the visit itself
            moment = max(moment, min(moment + DAY - 1, time.time()))
        # Years such as 1 and 9999 are refused later, but with a zone they would overflow here.
        moment = min(max(moment, -1), FAR_FUTURE)
        fields["time"] = datetime.fromtimestamp(moment, UTC).isoformat()
    return event_call(fields)
