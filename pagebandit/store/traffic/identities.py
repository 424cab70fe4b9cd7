"""The user's own customer ids, tied to the visits that browsers made."""

from collections.abc import Sequence

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


async def add(database: Database, visitor: bytes, experiment: int, visit: bytes) -> None:
    await database.fetch(SQL["add"], visitor, experiment, visit)


async def visits_of(database: Database, visitors: Sequence[bytes]) -> dict[bytes, dict[int, bytes]]:
    """By visitor and experiment, the visit to credit: the one tied to them, or else their own."""
    found: dict[bytes, dict[int, bytes]] = {}
    for visitor, experiment, visit in await database.fetch(SQL["visits_of"], visitors):
        found.setdefault(visitor, {})[experiment] = visit
    return found
