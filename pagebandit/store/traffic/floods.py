"""Counts of the visits that keyless sources have flooded an experiment with, for the alert."""

from collections.abc import Mapping

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


async def add(database: Database, counts: Mapping[tuple[int, int], int]) -> None:
    """`counts` is by experiment and source."""
    await database.fetch(SQL["add"], *zip(*counts, strict=True), list(counts.values()))
