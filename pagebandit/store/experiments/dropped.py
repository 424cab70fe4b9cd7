"""Counts of the visits that were left out and the sales that were refused, by reason and day."""

from collections.abc import Mapping

from pagebandit.model.stats.dropped import Kind
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def add(source: Database | Connection, counts: Mapping[tuple[int, Kind, str], int]) -> None:
    """Adds to today's. `counts` is by experiment, kind and reason."""
    await add_by_day(source, {(*key, None): count for key, count in counts.items()})


async def add_by_day(
    source: Database | Connection, counts: Mapping[tuple[int, Kind, str, int | None], int]
) -> None:
    """A count may be negative, as when a visit is displayed after all."""
    if rows := [(*key, count) for key, count in counts.items() if count]:
        await source.fetch(SQL["add"], *zip(*rows, strict=True))
