"""Storing events. They are joined to their visits later, by id, so a visit need not exist yet."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
MOST_KEYLESS_EVENTS = 20  # per visit


class NewEvent(Struct, frozen=True, gc=False, array_like=True):
    """Its fields are in the order of the `insert` query's arrays; the first five are its key."""

    visit: bytes
    experiment: int
    keyed: bool
    name: str
    id: str = ""
    value: float | None = None
    status: int = 1
    happened: float | None = None


async def insert(
    database: Database, events: Sequence[NewEvent], seen: float | None = None
) -> set[NewEvent]:
    """Stores events in the order given, and returns those refused as over a visit's cap."""
    if seen is None and events and all(e.name == DISPLAY and not e.keyed for e in events):
        shown = sorted({(event.visit, event.experiment) for event in events})
        await database.fetch(SQL["insert_displays"], DISPLAY, *zip(*shown, strict=True))
        return set()
    capped: set[NewEvent] = set()
    waiting = list(dict.fromkeys(events))
    while waiting:
        # One statement can change a row only once, so a second call about an event waits its turn.
        turn: dict[tuple[object, ...], NewEvent] = {}
        waiting = [e for e in waiting if turn.setdefault(astuple(e)[:5], e) is not e]
        batch = [turn[key] for key in sorted(turn)]
        counts: Counter[bytes] = Counter()
        earlier = []
        for event in batch:
            earlier.append(counts.get(event.visit, 0))
            counts[event.visit] = earlier[-1] + 1
        columns = zip(*map(astuple, batch), strict=True)
        rows = await database.fetch(
            SQL["insert"], MOST_KEYLESS_EVENTS, DISPLAY, seen, *columns, earlier
        )
        capped.update(batch[position] for (position,) in rows)
    return capped
