"""Transactions whose process froze, or lost its machine, in the middle of a statement.

They keep their locks: Postgres's own limit on idle transactions runs only between statements.
"""

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import APPLICATION, STALL_SECONDS, Database

SQL = queries.load(__name__)


async def end(database: Database) -> int:
    """Rolls them back by closing their connections, and says how many there were."""
    return len(await database.fetch(SQL["end"], APPLICATION, STALL_SECONDS))
