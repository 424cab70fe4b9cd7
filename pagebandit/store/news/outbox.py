"""News that waits to be sent. It is queued in the transaction that notes it as told, and each
message is claimed by one worker, so it goes out once however many workers there are."""

import msgspec
from msgspec import Struct

from pagebandit.model.news import stories
from pagebandit.model.news.stories import News
from pagebandit.model.times import DAY, HOUR
from pagebandit.store.experiments.alerts import QUIET_SECONDS
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
ALERT_WEBHOOK = 0  # in place of a destination's number
# A claim lasts far longer than sending can take, so that no second worker repeats the message.
CLAIM_SECONDS = 300.0
FIRST_RETRY, LONGEST_RETRY = 15.0, HOUR
STALE_SECONDS = 3 * DAY


class Claimed(Struct, frozen=True):
    id: int
    destination: int
    attempts: int
    news: News


async def add(
    connection: Connection,
    news: News,
    experiment: int = 0,
    alert: str = "",
    destination: int | None = None,
) -> None:
    """Queues news for one of its site's destinations, or for all of them."""
    body = msgspec.json.encode(news).decode()
    await connection.execute(SQL["add"], news.site, experiment, alert, body, destination)


async def add_alerts(database: Database) -> None:
    async with database.transaction() as connection:
        for id, site, name, check, *rest in await connection.fetch(SQL["take_alerts"]):
            await add(connection, stories.of_alert(site, name, check, *rest), id, check)


async def claim(database: Database, with_alert_webhook: bool) -> Claimed | None:
    rows = await database.fetch(SQL["claim"], with_alert_webhook, CLAIM_SECONDS)
    for id, destination, attempts, news in rows:
        return Claimed(id, destination, attempts, msgspec.json.decode(news, type=News))
    return None


async def sent(database: Database, message: Claimed) -> None:
    await database.fetch(SQL["sent"], message.id)


async def postpone(database: Database, message: Claimed, at_least: float) -> None:
    """The wait doubles with each attempt. `at_least` is what the receiver has asked for."""
    wait = max(FIRST_RETRY * 2 ** min(message.attempts - 1, 20), at_least)
    await database.fetch(SQL["postpone"], message.id, message.destination, min(wait, LONGEST_RETRY))


async def expire(database: Database) -> None:
    await database.fetch(SQL["expire"], STALE_SECONDS, QUIET_SECONDS)
