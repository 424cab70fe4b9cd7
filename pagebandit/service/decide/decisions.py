"""Gives visitors their pages, a batch at a time."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np

from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.decide.assignment import Placed, Placing
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.live import Live
from pagebandit.service.decide.proposals import Ask
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.service.http.load_shedding import DECISIONS_UNTIL
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import visits
from pagebandit.store.traffic.spool import SpooledInterruption


class Decisions:
    def __init__(
        self, database: Database, catalog: Catalog, breaker: CircuitBreaker | None = None
    ) -> None:
        self._database, self._catalog = database, catalog
        self._breaker = breaker or CircuitBreaker(None)
        self.batcher = cache(self._batcher)
        self._rng = np.random.default_rng()

    def _batcher(self, id: int, step: int) -> Batcher[Ask, Placed]:
        return Batcher("decisions", partial(self.place, id, step), DECISIONS_UNTIL, lanes=2)

    async def visitor_of(self, live: Live, visit: bytes) -> bytes | None:
        """Whose visit this is, for a funnel that goes on where the visitor's id is not known."""
        # In an outage the spool keeps the earlier visit's id, and its visitor is looked up later.
        with suppress(Unavailable):
            return await self._breaker.attempt(visits.visitor_of, self._database, live.id, visit)
        return None

    async def place(self, id: int, index: int, asks: Sequence[Ask]) -> list[Placed]:
        """Each visitor's page for one step, safe in Postgres or the spool when this returns."""
        live, now = self._catalog.by_id[id], time.time()
        if (state := live.entry.state_at(now)) != "running":
            if state != "draft":
                await self._interrupt(id, asks, now)
            step = live.steps[index]
            answers = [
                Placed(None, state, live.page_for_all(step, a.context, now), a.context, live, step)
                for a in asks
            ]
        else:
            placing = Placing(live, index, asks, now, self._rng)
            try:
                await self._breaker.attempt(placing.store, self._database, self._catalog)
            except Unavailable:
                await placing.spool(self._breaker)
            answers = [placing.placed[ask.visitor, ask.keyed] for ask in asks]
        for group, count in Counter([answer.group for answer in answers]).items():
            metrics.decisions(live.experiment.name, group).inc(count)
        return answers

    async def _interrupt(self, id: int, asks: Sequence[Ask], now: float) -> None:
        """Earlier visitors are about to see another page, so their visits must stop earning."""
        visitors = [(ask.visitor, ask.keyed) for ask in asks]
        try:
            await self._breaker.attempt(visits.interrupt, self._database, id, visitors)
        except Unavailable:
            spooled = [SpooledInterruption(now, id, *visitor) for visitor in visitors]
            with suppress(Unavailable):  # a full spool must not keep the shipped page from anyone
                await self._breaker.locally(self._breaker.spool.add_interruptions, spooled)
