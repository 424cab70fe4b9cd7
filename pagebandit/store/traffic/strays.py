"""Events that named a visitor whose visit was not in Postgres yet, because a spool still held it.

Whoever stores such an event, or such a visit, looks for the other afterwards. One of them is last.
"""

from collections.abc import Callable, Sequence

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import events
from pagebandit.store.traffic.events import NewEvent

SQL = queries.load(__name__)
EVERY_EXPERIMENT = 0  # of an event that named none; an empty name then stands for each one's goal


async def date(database: Database, visitors: Sequence[bytes], now: float) -> None:
    """For events that have just been stored."""
    await database.fetch(SQL["date"], visitors, now)


async def adopt(database: Database, visitors: Sequence[bytes], goal: Callable[[int], str]) -> None:
    """Moves these visitors' stray events to the visits that they had when the events took place."""
    adopted, moved = [], []
    for visitor, named, visit, experiment, name, id, *rest in await database.fetch(
        SQL["adoptable"], visitors
    ):
        adopted.append(NewEvent(visit, experiment, True, name or goal(experiment), id, *rest))
        if named != EVERY_EXPERIMENT:
            moved.append((visitor, named, name, id))
    await events.insert(database, adopted)
    if moved:
        await database.fetch(SQL["remove"], *zip(*moved, strict=True))
