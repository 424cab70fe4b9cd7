"""Storing events. They are joined to their visits later, by id, so a visit need not exist yet."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from pagebandit.model.credit.placement import KeyedEvent, Slot
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

T = TypeVar("T")
SQL = queries.load(__name__)
MERGE = SQL["merge"].format_map(SQL)
INSERT = SQL["insert"].format_map(SQL | {"merge": MERGE})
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
    happened: float | None = None  # only ever the caller's time
    currency: str | None = None
    order_seen: float | None = None  # for the copy of an order that we placed: when that arrived


async def insert(
    source: Database | Connection, events: Sequence[NewEvent], seen: float | None = None
) -> set[NewEvent]:
    """Stores events in the order given, and returns those refused as over a visit's cap.

    `seen` is when they arrived, if that was not just now.
    """
    if seen is None and events and all(e.name == DISPLAY and not e.keyed for e in events):
        shown = sorted({(event.visit, event.experiment) for event in events})
        await source.fetch(SQL["insert_displays"], DISPLAY, *zip(*shown, strict=True))
        return set()
    if first := {e.experiment: e.currency for e in reversed(events) if e.currency and e.keyed}:
        await source.fetch(SQL["adopt_currencies"], list(first), list(first.values()))
    capped: set[NewEvent] = set()
    for batch in in_turns(events, lambda event: astuple(event)[:5]):
        counts: Counter[bytes] = Counter()
        earlier = []
        for event in batch:
            earlier.append(counts.get(event.visit, 0))
            counts[event.visit] = earlier[-1] + 1
        columns = zip(*map(astuple, batch), strict=True)
        rows = await source.fetch(INSERT, MOST_KEYLESS_EVENTS, DISPLAY, seen, *columns, earlier)
        capped.update(batch[position] for (position,) in rows)
    return capped


def in_turns(calls: Iterable[T], key: Callable[[T], tuple[Any, ...]]) -> Iterator[list[T]]:
    """Batches, each sorted by key and with no key twice.

    One statement can change a row only once, so a second call about an event waits its turn.
    """
    waiting = list(dict.fromkeys(calls))
    while waiting:
        turn: dict[tuple[Any, ...], T] = {}
        waiting = [call for call in waiting if turn.setdefault(key(call), call) is not call]
        yield [turn[its_key] for its_key in sorted(turn)]


async def keyed(source: Database | Connection, visits: Iterable[bytes]) -> list[KeyedEvent]:
    """What callers with a key have sent for these visits, oldest first."""
    return [
        KeyedEvent(Slot(visit, experiment, name, id), *rest)
        for visit, experiment, name, id, *rest in await source.fetch(SQL["keyed"], list(visits))
    ]


async def remove_placed(connection: Connection, slots: Sequence[Slot]) -> None:
    if slots:
        await connection.execute(SQL["remove"], *zip(*map(astuple, slots), strict=True))
