"""Finds tables by their columns, so that a deletion also covers tables that are added later."""

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def tables_with(source: Database | Connection, column: str) -> list[str]:
    """Their names, quoted for SQL. The newest come first, since they may refer to older ones."""
    return [row["name"] for row in await source.fetch(SQL["tables_with"], column)]
