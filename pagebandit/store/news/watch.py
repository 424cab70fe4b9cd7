"""Finds what there is to tell: that a week has passed, or that a report's `next` has changed."""

from collections.abc import Iterable
from contextlib import suppress

from pagebandit.model.news import stories
from pagebandit.model.news.stories import MOST_IN_DIGEST, News
from pagebandit.model.refusal import Refusal
from pagebandit.model.stats.report import Report
from pagebandit.model.times import DAY, MINUTE
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import reports
from pagebandit.store.news import outbox
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
CHECKED_AT_ONCE = 2  # reports; more would find a change sooner, and take the time from learning
RECHECK_SECONDS = 30 * MINUTE
REPEAT_SECONDS = DAY  # so that advice which wavers between two actions is not announced each time


async def digest(database: Database, site: str) -> News:
    rows = stories.worth_telling(await reports.overview(database, [site]))
    found = [await reports.report(database, row.name) for row in rows[:MOST_IN_DIGEST]]
    return stories.digest(site, rows, found)


async def queue_digests(database: Database) -> None:
    """A site on which nothing is going on gets none."""
    for site, destinations in await database.fetch(SQL["digests_due"]):
        news = await digest(database, site)
        async with database.transaction() as connection:
            due = stories.next_digest(await experiments.now(connection))
            for (id,) in await connection.fetch(SQL["digest_made"], destinations, due):
                if news.facts["experiments"]:
                    await outbox.add(connection, news, destination=id)


async def queue_changes(database: Database, among: Iterable[int]) -> None:
    due = await database.fetch(SQL["to_check"], list(among), CHECKED_AT_ONCE, RECHECK_SECONDS)
    for id, name, site, revision in due:
        with suppress(Refusal):  # it has just been deleted
            await note_next(database, id, revision, site, await reports.report(database, name))


async def note_next(database: Database, id: int, revision: int, site: str, report: Report) -> None:
    """Queues a message if the action is not the one that people were last told."""
    async with database.transaction() as connection:
        await connection.execute(SQL["checked"], id, revision)
        ages = {row[0]: row[1] for row in await connection.fetch(SQL["told"], id)}
        before, action = next(iter(ages), "wait"), report.next.action
        if action != before and ages.get(action, REPEAT_SECONDS) >= REPEAT_SECONDS:
            await connection.execute(SQL["tell"], id, action)
            await outbox.add(connection, stories.of_next(site, report, before), id)
