"""Counts of selectors that matched nothing, and of macros that were left unexpanded."""

from collections.abc import Mapping

from pagebandit.model.web.faults import Fault, FaultKind
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def add(database: Database, counts: Mapping[tuple[int, FaultKind, str], int]) -> None:
    """`counts` is by experiment, kind and subject."""
    await database.fetch(SQL["add"], *zip(*counts, strict=True), list(counts.values()))


async def read(source: Database | Connection, experiment: int) -> list[Fault]:
    """The experiment's faults of the last week."""
    return [Fault(*row) for row in await source.fetch(SQL["read"], experiment)]
