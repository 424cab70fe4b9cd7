"""`upload` on a file of conversions, through the same code as the service's call."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pagebandit.cli.app import note
from pagebandit.cli.files.definitions import naming
from pagebandit.model.formatting import count_text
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

FAR_FUTURE = 2**33  # This is in the year 2242.
# At most this many event names that are not a goal get a note.
MOST_NAMED = 5


async def upload_file(
    database: Database, name: str | None, site: str | None, file: Path, renamed: dict[str, str]
) -> Uploaded:
    """The errors' rows are the file's lines. A file that cannot be read stores nothing."""
    catalog = Catalog(database)
    await catalog.refresh()
    live = None if name is None else await catalog.named(name)
    if site is not None and site not in catalog.sites:
        raise Refusal(f"no experiment is on a site named {site!r}", "--site")
    goals = {one.experiment.definition.goal for one in ([live] if live else catalog.by_id.values())}
    events = read_events(file, renamed, goals)
    result = await uploads.upload(Recorder(database, catalog), events, as_call, live, site)
    result.errors = list(map(events.located, result.errors))
    return result


class EventFile:
    """Rows by the fields of an event. It is read twice, to be checked whole but not kept whole."""

    def __init__(
        self, file: Path, columns: dict[str, str], required: Collection[str], goals: Collection[str]
    ) -> None:
        self._table = table = TableFile(file, required, columns.values())
        if not {columns.get("visit"), columns.get("visitor")} & set(table.columns):
            raise Refusal("needs a column `visit` or `visitor`; or name it: --column visitor=Email")
        # A heading may be misspelt, and its column would then be lost in silence.
        if unread := sorted(set(table.columns) - set(columns.values())):
            note(f"{file} has columns that are not read: {', '.join(map(repr, unread))}")
        numbers, times = [columns.get("value", "")], [columns.get("time", "")]
        ids = [columns.get(field, "") for field in ("visit", "visitor", "id")]
        self._rows = partial(table.rows, ids=ids, numbers=numbers, times=times)
        self._columns = {f: c for f, c in columns.items() if c in table.columns}
        self._lines, names = array("Q"), Counter[str]()
        for line, row in self._rows():
            self._lines.append(line)
            if name := row.get(columns.get("event", "")):
                names[name] += 1
        # A spreadsheet capitalises words as they are typed, and the sale would then not convert.
        lowered = {goal.lower(): goal for goal in goals}
        self._goals = {n: n if n in goals else lowered.get(n.lower()) for n in names}
        others = [(name, count) for name, count in names.most_common() if not self._goals[name]]
        for name, count in others[:MOST_NAMED]:
            note(f"{file}: the event {name[:40]!r}, in {count_text(count, 'row')}, is not a goal")
        for text in table.notes:
            note(f"{file}: {text}")

    def __iter__(self) -> Iterator[Row]:
        for _, cells in self._rows():
            row = {field: cells[column] for field, column in self._columns.items()}
            if name := row.get("event"):
                row["event"] = self._goals.get(name) or name
            yield row

    def located(self, refused: Refused) -> Refused:
        """With the file's own line and heading, in place of a position and a field."""
        field, error = refused.field or "", refused.error
        if field in self._columns:
            error = self._table.heading(self._columns[field]) + error.removeprefix(field)
        return Refused(self._lines[refused.row], error, refused.field)


def read_events(file: Path, renamed: dict[str, str], goals: Collection[str] = ()) -> EventFile:
    columns = {field: field for field in EventCall.__struct_fields__}
    for field in renamed.keys() - columns.keys():
        raise Refusal(f"{field!r} is not one of {', '.join(columns)}", "--column")
    columns = {f: c for f, c in columns.items() if c not in renamed.values()} | renamed
    with naming(file):
        return EventFile(file, columns, renamed.values(), goals)


def as_call(row: Row) -> EventCall:
    fields = dict(row)
    if not (row.get("visit") or row.get("visitor")):
        column = "visitor" if "visitor" in row else "visit"
        raise Refusal("is empty, so there is nobody to credit", column)
    if status := fields.get("status"):
        fields["status"] = read_status(status, {})
    if (fields.get("value") or 0) < 0:
        if fields.get("status") not in uploads.REVERSALS:
            raise Refusal("is negative; to reverse an order, give the status `refunded`", "value")
        fields["value"] *= -1
    if (moment := fields.get("time")) is not None:
        # A bare date may be the day of the visit itself, so it stands for that day's end.
        if moment % DAY == 0:
            moment += DAY - 1
        # Years such as 1 and 9999 are refused later, but with a zone they would overflow here.
        moment = min(max(moment, -1), FAR_FUTURE)
        fields["time"] = datetime.fromtimestamp(moment, UTC).isoformat()
    return event_call(fields)
