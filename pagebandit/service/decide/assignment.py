"""One batch of visitors on the way to their pages: through Postgres, or else through the spool."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.experiment.groups import HOLDOUT, OUTSIDE
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.journeys import ended, following, own_visit, with_journeys
from pagebandit.service.decide.live import Live, Step
from pagebandit.service.decide.proposals import Ask, Key, propose
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import events, visits
from pagebandit.store.traffic.events import NewEvent
from pagebandit.store.traffic.spool import SpooledEvent, SpooledVisit
from pagebandit.store.traffic.visits import Assigned, NewVisit

# A second attempt is needed when a visit is replaced, and a third only when another worker
# replaces it at the same moment, as happens while an edit is on its way to all of them.
MOST_ATTEMPTS = 5


class Placed(Struct, frozen=True, gc=False):
    id: bytes | None  # None for a page that is no part of the experiment, and is not counted
    group: str
    page: bytes
    context: Context
    live: Live  # the version that the page belongs to
    step: Step


class Placing:
    """It knows how far it has got, so that `spool` can go on from where `store` has failed."""

    def __init__(
        self,
        live: Live,
        index: int,
        asks: Sequence[Ask],
        now: float,
        rng: np.random.Generator,
    ) -> None:
        self._live, self._index, self._now = live, index, now
        self._rng = rng
        self._waiting = {(ask.visitor, ask.keyed): ask for ask in asks}
        self._proposed: dict[Key, tuple[int, NewVisit]] = {}  # with the experiment's version
        # These display events have not been stored yet.
        self._displays: list[NewEvent] = []
        self.placed: dict[Key, Placed] = {}

    async def store(self, database: Database, catalog: Catalog) -> None:
        """One statement for the batch, and a second for those who return or may not enter."""
        if len(self._live.steps) > 1:
            found = await self._assigned(database, catalog)
            self._waiting = await with_journeys(
                database, self._live, self._index, self._waiting, found
            )
        replacing: list[Assigned] = []
        for _ in range(MOST_ATTEMPTS):
            entering = self._entering()
            if entering:
                await self._insert(database, entering, replacing)
            if self._waiting:
                replacing = await self._welcome_back(database, catalog, entering)
            if not self._waiting:
                return
        # Postgres is answering, so the spool is no help. Their next call will find the race over.
        for key in list(self._waiting):
            self._leave_uncounted(key, self._proposed[key][1].group)

    async def spool(self, breaker: CircuitBreaker) -> None:
        """What was proposed is kept, since the statement that failed may yet take effect."""
        live, now, entering = self._live, self._now, self._entering()
        self._propose({key: ask for key, ask in entering.items() if key not in self._proposed})
        offered = [
            SpooledVisit(now, live.id, self._index, *self._proposed[key], ask.after)
            for key, ask in entering.items()
        ]
        for key, old in zip(entering, await breaker.add_visits(offered), strict=True):
            if old.definition > live.experiment.version or not self._keep(key, old.visit):
                self._leave_uncounted(key, old.visit.group)
        # The others would not enter now, but may have entered earlier in this outage.
        if others := list(self._waiting):
            found = await breaker.locally(breaker.spool.assigned, live.id, self._index, others)
            for key, known in zip(others, found, strict=True):
                usable = known and known.definition <= live.experiment.version
                if not (known and usable and self._keep(key, known.visit)):
                    self._leave_uncounted(key, OUTSIDE)
        if self._displays:
            await breaker.add_events([SpooledEvent(now, event) for event in self._displays])

    def _entering(self) -> dict[Key, Ask]:
        """Those who may have a new visit: they meet the conditions, or have had a visit before."""
        if (admits := self._live.admits) is None:
            return dict(self._waiting)
        return {
            key: ask
            for key, ask in self._waiting.items()
            if ask.origin or ask.after or admits(ask.visitor, ask.context)
        }

    def _propose(self, asks: dict[Key, Ask]) -> list[NewVisit]:
        live = self._live
        new = propose(live, live.steps[self._index], list(asks.values()), self._now, self._rng)
        self._proposed.update(zip(asks, zip(repeat(live.experiment.version), new), strict=True))
        return new

    async def _insert(
        self, database: Database, asks: dict[Key, Ask], replacing: list[Assigned]
    ) -> None:
        """Places those who have no visit yet. The others go on waiting."""
        live, step, new = self._live, self._live.steps[self._index], self._propose(asks)
        lost = await visits.insert(
            database, live.id, self._index, live.experiment.version, new, replacing=replacing
        )
        placed, waiting = self.placed, self._waiting
        for (key, ask), visit in zip(asks.items(), new, strict=True):
            if visit.id not in lost:
                placed[key] = Placed(visit.id, visit.group, visit.page, ask.context, live, step)
                del waiting[key]

    async def _assigned(self, database: Database, catalog: Catalog) -> list[Assigned]:
        """The waiting visitors' visits. Moves on to a version that knows all their pages."""
        id = self._live.id
        found = await visits.assigned(database, id, [visitor for visitor, _ in self._waiting])
        if any(visit.definition > self._live.experiment.version for visit in found):
            # Another worker made that visit under a newer definition, which this one must load.
            await catalog.refresh()
            self._live = catalog.by_id[id]
        return found

    async def _welcome_back(
        self, database: Database, catalog: Catalog, entering: dict[Key, Ask]
    ) -> list[Assigned]:
        """Places those whose visit still holds, and returns the visits that are to be replaced."""
        found = [old for old in await self._assigned(database, catalog) if old.step == self._index]
        over = await ended(database, self._live, found)
        stored = {(old.visitor, old.keyed): old for old in found}
        replacing, resumed = [], []
        for key, ask in list(self._waiting.items()):
            if (old := own_visit(stored, key)) is None:
                if key not in entering:
                    self._leave_uncounted(key, OUTSIDE)
            elif old.id in over or not self._keep(key, old):
                replacing.append(old)
                self._waiting[key] = following(ask, old, self._live)
            elif old.interrupted:
                resumed.append(old.id)
        if resumed:
            await visits.resume(database, self._live.id, resumed)
        if self._displays:
            await events.insert(database, self._displays)
            self._displays = []
        return replacing

    def _keep(self, key: Key, visit: Assigned | NewVisit) -> bool:
        """Answers a visitor with the visit that they have, unless its page may not be shown."""
        live, step, ask = self._live, self._live.steps[self._index], self._waiting[key]
        page = step.still_allowed(visit.page, ask.context, self._now)
        if page is None or (visit.group == HOLDOUT and page != step.control):
            return False
        self.placed[key] = Placed(visit.id, visit.group, page, ask.context, live, step)
        del self._waiting[key]
        if visit.awaits_display and not ask.confirm:
            self._displays.append(NewEvent(visit.id, live.id, ask.keyed, DISPLAY))
        return True

    def _leave_uncounted(self, key: Key, group: str) -> None:
        live, step, ask = self._live, self._live.steps[self._index], self._waiting.pop(key)
        self.placed[key] = Placed(None, group, step.control, ask.context, live, step)
