"""Moves what the spool holds into Postgres. Everything has an id, so a repeat changes nothing."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from msgspec.structs import replace

from pagebandit.model.credit.placement import EVERY_EXPERIMENT, Order
from pagebandit.model.ids import experiment_of
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.journeys import ended, own_visit
from pagebandit.service.decide.live import Live
from pagebandit.service.events.writer import EventWriter
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import queue
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import erasure, visits
from pagebandit.store.traffic.spool import SpooledEvent, SpooledInterruption, SpooledVisit
from pagebandit.store.traffic.visits import NewVisit

log = logging.getLogger(__name__)

AT_ONCE = 1000
PROBE_SECONDS = 0.2  # between attempts to reach Postgres during an outage
# The spool is also looked at outside an outage, since another worker may have left work in it.
IDLE_SECONDS = 2.0
LOCK_SECONDS = 5.0  # the longest wait for a site's orders, after which the batch is tried again


class SpoolDrain:
    def __init__(self, database: Database, breaker: CircuitBreaker, catalog: Catalog) -> None:
        self._database, self._breaker = database, breaker
        self._catalog, self._writer = catalog, EventWriter(database, catalog, LOCK_SECONDS)

    async def follow(self) -> None:
        """Ends an outage only when the spool is nearly empty, so its visitors keep their pages."""
        breaker, rested = self._breaker, IDLE_SECONDS
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if breaker.relapsed:
                continue
            if not breaker.away and (rested := rested + PROBE_SECONDS) < IDLE_SECONDS:
                continue
            rested = 0.0
            try:
                if breaker.away or await self._waiting():
                    await self._catalog.load()
                    if not await self._waiting() or await self._drain():
                        breaker.end()
            except (Unavailable, Refusal):
                pass  # The catalog logs these, and the next turn tries again.
            except Exception:
                log.exception("could not replay the spool, and will try again")
                breaker.end()  # The fault is ours, so requests can go back to Postgres.
                await asyncio.sleep(10)

    async def _drain(self) -> bool:
        """Whether the spool is nearly empty now, by this worker's doing or another's."""
        with self._breaker.spool.replaying() as my_turn:
            while my_turn and await self._waiting():
                if await self._replay() < AT_ONCE:
                    self._breaker.end()
        return await self._waiting() < AT_ONCE // 10

    async def _waiting(self) -> int:
        with suppress(Unavailable):  # A spool that cannot be read must not prolong an outage.
            return await self._breaker.locally(self._breaker.spool.waiting)
        return 0

    async def _replay(self) -> int:
        now = await experiments.now(self._database)
        ahead = time.time() - now  # All stored times are by Postgres's clock, not this machine's.
        work = await self._breaker.locally(self._breaker.spool.oldest, AT_ONCE, ahead)
        await self._store_visits([item for item in work.values() if isinstance(item, SpooledVisit)])
        await self._store_interruptions(
            [item for item in work.values() if isinstance(item, SpooledInterruption)]
        )
        await self._store_events([item for item in work.values() if isinstance(item, SpooledEvent)])
        await self._breaker.locally(self._breaker.spool.remove, max(work, default=0))
        return len(work)

    async def _store_visits(self, spooled: Sequence[SpooledVisit]) -> None:
        def statement(item: SpooledVisit) -> tuple[int, int, int, int]:
            """Visits that agree in all of this can be stored by one statement."""
            return item.experiment, item.step, item.definition, int(item.seen)

        database = self._database
        erased = await erasure.forgotten(database, [item.visit.visitor for item in spooled])
        wanted = [item for item in spooled if item.seen > erased.get(item.visit.visitor, 0)]
        for (id, step, definition, seen), items in groupby(
            sorted(wanted, key=statement), statement
        ):
            live, new = self._catalog.by_id.get(id), []
            if live is None or definition > live.experiment.version:
                log.error("dropped spooled visits of a version that this database does not have")
                continue
            for item in items:
                # A funnel's later step may know its visitor only by the visit of an earlier one.
                known = item.after and await visits.visitor_of(database, id, item.after)
                item.visit.visitor = known or item.visit.visitor
                new.append(item.visit)
            if len(live.steps) > 1:  # Their other steps could not be looked up during the outage.
                others = await visits.assigned(database, id, [visit.visitor for visit in new])
                origins = {old.visitor: old.origin or old.id for old in others if old.step != step}
                for visit in new:
                    visit.origin = (
                        None
                        if origins.get(visit.visitor) == visit.id
                        else origins.get(visit.visitor)
                    )
            lost = await visits.insert(database, id, step, definition, new, seen=seen)
            if late := [visit for visit in new if visit.id in lost]:
                await self._store_returns(live, step, definition, late, seen)
        # Their sales may have come first, through a machine that could reach Postgres.
        await self._writer.place_again((item.experiment, item.visit.visitor) for item in wanted)

    async def _store_returns(
        self, live: Live, step: int, definition: int, returns: list[NewVisit], seen: float
    ) -> None:
        """Each of these visitors had a visit already. The new one replaces it if it had ended, and
        is its alias otherwise."""
        database, id = self._database, live.id
        found = await visits.assigned(database, id, [visit.visitor for visit in returns])
        stored = {(old.visitor, old.keyed): old for old in found if old.step == step}
        over = await ended(database, live, list(stored.values()), seen)
        done = {visit.id for visit in await queue.visits(database, id, [v.id for v in returns])}
        fresh, replacing, resumed = [], [], []
        for visit in returns:
            if not (old := own_visit(stored, (visit.visitor, visit.keyed))) or visit.id in done:
                continue
            if old.id in over:
                fresh.append(replace(visit, origin=old.origin or old.id))
                replacing.append(old)
            elif old.interrupted:
                resumed.append(old.id)
        if fresh:
            await visits.insert(
                database, id, step, definition, fresh, replacing=replacing, seen=seen
            )
        if resumed:
            await visits.resume(database, id, resumed, seen)
        # The remaining visits become aliases of those that their visitors already had.
        await visits.insert_aliases(database, id, step, definition, returns, seen)

    async def _store_interruptions(self, spooled: Sequence[SpooledInterruption]) -> None:
        visitors = defaultdict(list)
        for item in spooled:
            visitors[math.ceil(item.seen), item.experiment].append((item.visitor, item.keyed))
        for (seen, id), theirs in visitors.items():
            await visits.interrupt(self._database, id, theirs, seen)

    async def _store_events(self, spooled: Sequence[SpooledEvent]) -> None:
        """Visits are dated to the second before and events to the second after, so that an error
        in reading the clocks cannot make a sale seem older than its visit."""
        # An experiment may have been deleted since its events were spooled.
        known = {EVERY_EXPERIMENT, *self._catalog.by_id}
        erased = await erasure.forgotten(self._database, [item.event.visit for item in spooled])
        direct, orders = defaultdict(list), defaultdict(list)
        for item in spooled:
            event, seen = item.event, math.ceil(item.seen)
            if event.experiment not in known or item.seen <= erased.get(event.visit, 0):
                continue
            # Release 0.1.0 could spool a visitor's hash without saying that it is one.
            unmarked = len(event.visit) == 16 and experiment_of(event.visit) not in known
            if item.by_visitor or (event.keyed and unmarked):
                orders[item.site].append(_order(item, seen))
            else:
                direct[seen].append(event)
        for seen, batch in direct.items():
            await self._writer.events(batch, seen)
        for site, calls in orders.items():
            async with self._writer.orders(site) as its:
                await its.add(calls)


def _order(item: SpooledEvent, seen: float) -> Order:
    event = item.event
    return Order(
        event.visit, event.experiment, event.name, event.id, event.value,
        item.currency or event.currency, event.status, event.happened, seen,
    )  # fmt: skip
