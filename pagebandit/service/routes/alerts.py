"""Each worker watches for a stalled trainer."""

import asyncio
from contextlib import suppress

from pagebandit.model.reporting import health
from pagebandit.service.routes.route import background
from pagebandit.service.state import Service
from pagebandit.store.experiments import alerts, status
from pagebandit.store.learning import leases
from pagebandit.store.postgres.database import Unavailable

WATCH_SECONDS = 5.0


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
