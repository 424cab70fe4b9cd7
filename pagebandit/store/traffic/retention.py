"""Drops old visits, a month at a time. Tallies and what was learned are kept."""

import asyncpg

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY, format_duration, parse_duration
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
PAGES_AT_ONCE = 2000
EVENTS_AT_ONCE = 50_000


async def read(database: Database) -> float | None:
    """For how many seconds visits are kept; None is for ever."""
    seconds: float | None = await database.value(SQL["read"])
    return seconds


async def keep_for(database: Database, duration: str) -> None:
    seconds = None if duration == "forever" else parse_duration(duration, "retention")
    if seconds is not None and seconds < (window := await _longest_window(database)):
        raise Refusal(
            f"must be at least the longest attribution window, {format_duration(window)}",
            "retention",
        )
    await database.fetch(SQL["set"], seconds)


async def sweep(database: Database) -> bool:
    """Drops one month, if one is due, and says whether it did. It can be interrupted and redone."""
    window = await _longest_window(database)
    await database.fetch(SQL["drop_leftovers"], window)
    if (seconds := await read(database)) is None:
        return False
    seconds = max(seconds, window)
    if not (due := await database.fetch(SQL["oldest_month"], seconds)):
        return False
    partition, bound = due[0]
    # The partition goes last, so that no assignment ever names a visit that is gone.
    for page in range(0, await database.value(SQL["assignment_pages"]), PAGES_AT_ONCE):
        await database.fetch(SQL["release_visitors"], bound, page, PAGES_AT_ONCE)
    while await database.value(SQL["drop_events"], bound, EVENTS_AT_ONCE):
        pass
    await database.fetch(SQL["drop_links"], bound, seconds)
    try:
        async with database.transaction() as connection:
            # Decisions queue up behind this lock, so it must not wait long for a slow reader.
            await connection.execute(
                f"set local lock_timeout = 200; drop table if exists {partition}"
            )
    except asyncpg.LockNotAvailableError:
        return False
    return True


async def _longest_window(database: Database) -> float:
    windows = [entry.experiment.attribution_window for entry in await experiments.read(database)]
    return max(windows, default=30 * DAY)
