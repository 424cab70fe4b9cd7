"""All that one worker holds."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from sanic import Request

from pagebandit.service.auth.gate import Gate
from pagebandit.service.batcher import Batcher
from pagebandit.service.counts import BufferedCounts
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.decisions import Decisions
from pagebandit.service.events.recorder import Recorder
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.service.failover.spool_drain import SpoolDrain
from pagebandit.service.http.addresses import network_of
from pagebandit.service.settings import Settings
from pagebandit.service.snippet.plans import TagPlans
from pagebandit.service.visitors.countries import Countries
from pagebandit.service.visitors.sources import source_of
from pagebandit.store.experiments import dropped, sightings
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import payments
from pagebandit.store.traffic.spool import Spool

# A decision waits this long for Postgres before the spool takes over.
FAST_SECONDS = 1.5
SLOW_SECONDS = 60.0
CATALOG_SECONDS = 10.0


class Service:
    """Reports and admin calls have a pool of their own, so they never hold up a decision."""

    def __init__(self, settings: Settings) -> None:
        url = settings.database_url
        self.settings, self.database = settings, Database(url, 3, SLOW_SECONDS)
        self._fast, self._background = (
            Database(url, 6, FAST_SECONDS),
            Database(url, 2, CATALOG_SECONDS),
        )
        self.breaker = CircuitBreaker(
            Spool(Path(settings.data_dir), settings.spool_megabytes, settings.run)
        )
        self.catalog = Catalog(self._background, self.breaker)
        self.gate = Gate(settings, self.database, self.catalog)
        self.decisions = Decisions(self._fast, self.catalog, self.breaker)
        self.recorder = Recorder(self._fast, self.catalog, self.breaker)
        self.countries = Countries(settings, self.gate.proxies)
        self.plans = TagPlans(self.catalog)
        self.sightings = BufferedCounts(sightings.add_counts)
        self.dropped = BufferedCounts(dropped.add)
        # Anyone may call the webhook, so its look-ups share one statement at a time.
        self.stripe_secrets = Batcher("stripe", partial(payments.secrets, self.database))

    def chores(self) -> list[Callable[[], Awaitable[None]]]:
        """What keeps the worker's state current, for as long as it runs."""
        drain = SpoolDrain(self._background, self.breaker, self.catalog)
        keys = partial(self.gate.keyring.follow, self._background, self.breaker)
        return [
            keys,
            self.catalog.follow,
            drain.follow,
            partial(self.sightings.follow, self.database),
            partial(self.dropped.follow, self.database),
        ]

    def source(self, request: Request) -> int:
        """The number that stands for a keyless caller's network."""
        return source_of(self.catalog.secret, network_of(self.gate.proxies.client(request)))

    async def close(self) -> None:
        for database in (self._fast, self._background, self.database):
            await database.close()
