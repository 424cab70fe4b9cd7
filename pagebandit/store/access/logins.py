"""Counts recent attempts to sign in, in Postgres so that all workers share one limit."""

from pagebandit.model.times import MINUTE
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
PERIOD = 5 * MINUTE


async def may_try(database: Database, source: bytes, most: int) -> bool:
    """Counts an attempt before it is judged, so that guesses sent at once gain nothing."""
    await database.fetch(SQL["expire"], PERIOD)
    return bool(await database.value(SQL["attempt"], source) <= most)


async def forgive(database: Database, source: bytes) -> None:
    """Takes back an attempt that turned out to be right."""
    await database.fetch(SQL["forgive"], source)
