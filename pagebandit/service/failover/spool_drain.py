"""Moves what the spool holds into Postgres. All is known by its id, so a repeat changes nothing."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.events.recorder import Recorder
from pagebandit.service.failover.circuit_breaker import Outage
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import erasure, events, visits
from pagebandit.store.traffic.spool import SpooledEvent, SpooledVisit

log = logging.getLogger(__name__)

AT_ONCE = 1000
PROBE_SECONDS = 0.2
IDLE_SECONDS = 2.0  # another worker may have left something behind


class Replay:
    def __init__(
        self, database: Database, outage: Outage, catalog: Catalog, recorder: Recorder
    ) -> None:
        self._database, self._outage = database, outage
        self._catalog, self._recorder = catalog, recorder

    async def follow(self) -> None:
        """Ends an outage only when the spool is nearly empty, so its visitors keep their pages."""
        outage, rested = self._outage, IDLE_SECONDS
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if outage.relapsed:
                continue
            if not outage.away and (rested := rested + PROBE_SECONDS) < IDLE_SECONDS:
                continue
            rested = 0.0
            try:
                if outage.away or await self._waiting():
                    await self._catalog.load()
                    if not await self._waiting() or await self._drain():
                        outage.end()
            except (Unavailable, Refusal):
                pass  # the catalog says so
            except Exception:
                log.exception("could not replay the spool, and will try again")
                outage.end()  # Postgres is not to blame
                await asyncio.sleep(10)

    async def _drain(self) -> bool:
        """Whether the spool is nearly empty now, by this worker's doing or another's."""
        with self._outage.spool.replaying() as my_turn:
            while my_turn and await self._waiting():
                if await self._replay() < AT_ONCE:
                    self._outage.end()
        return await self._waiting() < AT_ONCE // 10

    async def _waiting(self) -> int:
        with suppress(Unavailable):  # a spool that cannot be read must not prolong an outage
            return await self._outage.locally(self._outage.spool.waiting)
        return 0

    async def _replay(self) -> int:
        now = await experiments.now(self._database)
        ahead = time.time() - now
        work = await self._outage.locally(self._outage.spool.oldest, AT_ONCE, ahead)
        await self._store_visits([item for item in work.values() if isinstance(item, SpooledVisit)])
        sent = [item for item in work.values() if isinstance(item, SpooledEvent)]
        await self._store_events(sent, ahead)
        await self._outage.locally(self._outage.spool.remove, max(work, default=0))
        return len(work)

    async def _store_visits(self, spooled: Sequence[SpooledVisit]) -> None:
        def statement(item: SpooledVisit) -> tuple[int, int, int, int]:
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
                known = item.after and await visits.visitor_of(database, id, item.after)
                item.visit.visitor = known or item.visit.visitor
                new.append(item.visit)
            if len(live.steps) > 1:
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
                await visits.insert_aliases(database, id, step, definition, late, seen)
        await self._recorder.adopt([item.visit.visitor for item in wanted])

    async def _store_events(self, spooled: Sequence[SpooledEvent], ahead: float) -> None:
        for seen, items in groupby(spooled, lambda item: math.ceil(item.seen)):
            # By the later clock, as for a stray: a sale must not seem older than its visit.
            resolved = await self._recorder.resolve(list(items), seen + max(ahead, 0))
            await events.insert(self._database, resolved, seen)
        await self._recorder.adopt([item.event.visit for item in spooled if item.event.keyed])
