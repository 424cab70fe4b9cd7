"""Writes events and orders to Postgres, for calls that have just come and for spooled ones."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.service.decide.catalog import Catalog
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import events, identities, orders
from pagebandit.store.traffic.events import NewEvent
from pagebandit.store.traffic.orders import SiteOrders


class EventWriter:
    def __init__(self, database: Database, catalog: Catalog, wait: float) -> None:
        """`wait` is for how many seconds another process may keep it from a site's orders."""
        self._database, self._catalog, self._wait = database, catalog, wait
        # Waiting for a site's lock takes up a connection, and decisions need the others.
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def orders(self, site: str) -> AsyncIterator[SiteOrders]:
        async with self._turn, orders.of_site(self._database, site, self._find, self._wait) as its:
            yield its

    async def events(self, batch: Sequence[NewEvent], seen: float | None = None) -> set[NewEvent]:
        """Stores events that name their visits, and returns those over a visit's cap."""
        capped = await events.insert(self._database, batch, seen)
        if numbered := [event for event in batch if event.keyed and event.id]:
            # The same order may have been named by its customer, and placed on another visit.
            await self.place_again(await identities.with_orders(self._database, numbered))
        return capped

    async def place_again(self, visitors: Iterable[tuple[int, bytes]]) -> None:
        """Each visitor comes with the experiment in which more has become known of them."""
        by_site = defaultdict(set)
        for number, visitor in visitors:
            if live := self._catalog.by_id.get(number):
                by_site[live.experiment.definition.site].add(visitor)
        for site, its_visitors in by_site.items():
            async with self.orders(site) as its:
                await its.place_again(its_visitors)

    async def _find(self, number: int) -> Experiment | None:
        if number not in self._catalog.by_id:
            await self._catalog.load()  # it may have been applied a moment ago
        live = self._catalog.by_id.get(number)
        return live.experiment if live else None
