"""Each worker watches for a stalled trainer, and takes its turn to post alerts to the webhook."""

import asyncio
import logging
import urllib.request
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any

import msgspec

from pagebandit.model.stats import health
from pagebandit.service.http.route import background
from pagebandit.service.state import Service
from pagebandit.store.experiments import alerts, status
from pagebandit.store.experiments.alerts import Notice
from pagebandit.store.learning import leases
from pagebandit.store.postgres.database import Unavailable

log = logging.getLogger(__name__)

WATCH_SECONDS = 5.0
POLL_SECONDS = 1.0
POST_SECONDS = 5.0
RETRY_SECONDS = 15.0  # longer than a post can take, or a second worker would repeat it


@background
async def watch_trainer(service: Service) -> None:
    """The trainer makes the other checks, but cannot be relied on to report its own absence."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        with suppress(Unavailable):
            if service.catalog.ready:
                trainers, checks = await leases.trainers_alive(service.database), {}
                for row in await status.read(service.database):
                    if live := service.catalog.by_id.get(row.experiment):
                        overdue = row.overdue(live.experiment.delay)
                        checks[row.experiment] = [health.keeping_up(overdue, trainers)]
                await alerts.record(service.database, checks, own=health.STALLED.__eq__)


@background
async def post_alerts(service: Service) -> None:
    while url := service.settings.alert_webhook:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(Unavailable):
            while service.catalog.ready and (
                notice := await alerts.claim(service.database, RETRY_SECONDS)
            ):
                if await asyncio.to_thread(_post, url, notice):
                    await alerts.posted(service.database, notice)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the alert without a word."""

    def redirect_request(self, *arguments: Any, **named: Any) -> None:
        return None


def _post(url: str, notice: Notice) -> bool:
    text = f"{notice.experiment}: {notice.message}" + " It has been paused." * notice.paused
    body = {
        "experiment": notice.experiment,
        "check": notice.check,
        "title": notice.title,
        "message": notice.message,
        "raised": datetime.fromtimestamp(notice.raised, UTC),
        "paused": notice.paused,
        "text": text.replace("<", "&lt;"),  # what chat tools show; to them `<` starts a mention
    }
    try:
        headers = {"content-type": "application/json", "user-agent": "pagebandit"}
        request = urllib.request.Request(url, msgspec.json.encode(body), headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=POST_SECONDS).close()
    except (OSError, HTTPException, ValueError) as error:
        # The URL is often a secret, and some errors quote it.
        cause = error if isinstance(error, OSError) else type(error).__name__
        log.warning("the alert webhook failed (%s), and will be tried again: %s", cause, text)
        return False
    return True
