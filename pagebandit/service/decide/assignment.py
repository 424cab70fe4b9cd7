"""One batch of visitors on the way to their pages: through Postgres, or else through the spool."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.journeys import following, with_journeys
from pagebandit.service.decide.live import Live, Step
from pagebandit.service.decide.proposals import Ask, Key, propose
from pagebandit.service.failover.circuit_breaker import Outage
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import events, visits
from pagebandit.store.traffic.events import NewEvent
from pagebandit.store.traffic.spool import SpooledEvent, SpooledVisit
from pagebandit.store.traffic.visits import Assigned, NewVisit

MOST_ATTEMPTS = 5  # a second is needed only when a page is replaced, a third only in a race


class Placed(Struct, frozen=True, gc=False):
    id: bytes | None  # None while the experiment is not running: nothing is stored or counted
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
        self._displays: list[NewEvent] = []  # that are yet to be stored
        self.placed: dict[Key, Placed] = {}

    async def store(self, database: Database, catalog: Catalog) -> None:
        """One statement for the batch, and a second for those who return."""
        if len(self._live.steps) > 1:
            found = await self._assigned(database, catalog)
            self._waiting = await with_journeys(
                database, self._live, self._index, self._waiting, found
            )
        replacing: list[Assigned] = []
        for _ in range(MOST_ATTEMPTS):
            await self._insert(database, replacing)
            if self._waiting:
                replacing = self._welcome_back(await self._assigned(database, catalog))
                await events.insert(database, self._displays)
                self._displays = []
            if not self._waiting:
                return
        raise Unavailable("the experiment kept changing")

    async def spool(self, outage: Outage) -> None:
        """What was proposed is kept, since the statement that failed may yet take effect."""
        live, now, step = self._live, self._now, self._live.steps[self._index]
        self._propose({k: ask for k, ask in self._waiting.items() if k not in self._proposed})
        offered = [
            SpooledVisit(now, live.id, self._index, *self._proposed[key], ask.after)
            for key, ask in self._waiting.items()
        ]
        kept = await outage.add_visits(offered)
        for (key, ask), old in zip(list(self._waiting.items()), kept, strict=True):
            if old.definition > live.experiment.version or not self._keep(key, old.visit):
                group = old.visit.group
                self.placed[key] = Placed(None, group, step.control, ask.context, live, step)
        if self._displays:
            await outage.add_events([SpooledEvent(now, event) for event in self._displays])

    def _propose(self, asks: dict[Key, Ask]) -> list[NewVisit]:
        live = self._live
        new = propose(live, live.steps[self._index], list(asks.values()), self._now, self._rng)
        self._proposed.update(zip(asks, zip(repeat(live.experiment.version), new), strict=True))
        return new

    async def _insert(self, database: Database, replacing: list[Assigned]) -> None:
        """Places all who have no visit yet. The others go on waiting."""
        live, step, new = self._live, self._live.steps[self._index], self._propose(self._waiting)
        lost = await visits.insert(
            database, live.id, self._index, live.experiment.version, new, replacing=replacing
        )
        placed, returning = self.placed, {}
        for (key, ask), visit in zip(self._waiting.items(), new, strict=True):
            if visit.id in lost:
                returning[key] = ask
            else:
                placed[key] = Placed(visit.id, visit.group, visit.page, ask.context, live, step)
        self._waiting = returning

    async def _assigned(self, database: Database, catalog: Catalog) -> list[Assigned]:
        """The waiting visitors' visits. Moves on to a version that knows all their pages."""
        id = self._live.id
        found = await visits.assigned(database, id, [visitor for visitor, _ in self._waiting])
        if any(visit.definition > self._live.experiment.version for visit in found):
            await catalog.refresh()  # another worker is ahead of this one
            self._live = catalog.by_id[id]
        return found

    def _welcome_back(self, found: list[Assigned]) -> list[Assigned]:
        """Places those whose stored page still holds, and returns the visits to be replaced."""
        stored = {(old.visitor, old.keyed): old for old in found if old.step == self._index}
        replacing = []
        for key, ask in list(self._waiting.items()):
            old = stored.get(key) or stored.get((ask.visitor, False))
            if old and not self._keep(key, old):
                replacing.append(old)
                self._waiting[key] = following(ask, old, self._live)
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
