"""Sends what waits in the outbox, and a digest on request."""

import asyncio
import logging

from pagebandit.model.news.destinations import kind_of, shown
from pagebandit.model.news.stories import News
from pagebandit.model.refusal import Refusal
from pagebandit.service.news.transport import NotDelivered, send
from pagebandit.store.news import destinations, outbox, watch
from pagebandit.store.news.destinations import Receiver
from pagebandit.store.postgres.database import Database

log = logging.getLogger(__name__)


async def deliver(database: Database, alert_webhook: str | None, public_url: str | None) -> None:
    """Sends until nothing is due."""
    await outbox.add_alerts(database)
    while message := await outbox.claim(database, bool(alert_webhook)):
        if message.destination == outbox.ALERT_WEBHOOK and alert_webhook:
            receiver: Receiver | None = Receiver(kind_of(alert_webhook), alert_webhook)
        else:
            receiver = await destinations.receiver(database, message.destination)
        failure = receiver and await _attempt(receiver, message.news, public_url)
        if receiver and failure:
            log.warning(
                "news for %s failed (%s), and will be tried again: %s",
                shown(receiver.address), failure, message.news.title,
            )  # fmt: skip
            await outbox.postpone(database, message, failure.retry_after)
        else:  # it was delivered, or its destination has been removed
            await outbox.sent(database, message)
        await destinations.note(database, message.destination, str(failure) if failure else None)


async def send_digest(database: Database, id: int, public_url: str | None) -> str:
    """Sends a destination its site's digest at once, so that the admin sees whether it arrives."""
    destination = await destinations.numbered(database, id)
    if not (receiver := await destinations.receiver(database, id)):
        raise destinations.unknown()
    failure = await _attempt(receiver, await watch.digest(database, destination.site), public_url)
    await destinations.note(database, id, str(failure) if failure else None)
    if failure:
        raise Refusal(f"{destination.shown} did not take the message: {failure}", None, 424)
    return f"sent the digest of the site {destination.site} to {destination.shown}"


async def _attempt(receiver: Receiver, news: News, public_url: str | None) -> NotDelivered | None:
    try:
        await asyncio.to_thread(send, receiver, news, public_url)
    except NotDelivered as failure:
        return failure
    return None
