"""Limits guessing at the dashboard's login."""

from pagebandit.model.times import MINUTE
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
MOST_GUESSES = 10
PERIOD = 5 * MINUTE


async def may_try(database: Database, source: bytes) -> bool:
    """Counts an attempt before it is judged, so that guesses sent at once gain nothing."""
    await database.fetch(SQL["expire"], PERIOD)
    return bool(await database.value(SQL["attempt"], source) <= MOST_GUESSES)


async def forgive(database: Database, source: bytes) -> None:
    """The attempt was right, so it was no guess."""
    await database.fetch(SQL["forgive"], source)
