"""Gives visitors their pages: one statement for a batch, and a second for those who return."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from pagebandit.model.context import Context
from pagebandit.model.definition import DISPLAY
from pagebandit.model.groups import HOLDOUT
from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.catalog import Catalog
from pagebandit.service.influence import Influence
from pagebandit.service.journeys import following, with_journeys
from pagebandit.service.live import Live, Step
from pagebandit.service.outage import Outage
from pagebandit.service.proposals import Ask, Key, propose
from pagebandit.store import events, visits
from pagebandit.store.database import Database, Unavailable
from pagebandit.store.events import NewEvent
from pagebandit.store.spool import SpooledEvent, SpooledVisit
from pagebandit.store.visits import Assigned, NewVisit

MOST_WAITING = 500  # about 50 ms of work; further decisions are refused
MOST_ATTEMPTS = 5  # a second is needed only when a page is replaced, a third only in a race
Proposed: TypeAlias = dict[Key, tuple[int, NewVisit]]  # each with its version of the experiment


class Placed(Struct, frozen=True, gc=False):
    id: bytes | None  # None while the experiment is not running: nothing is stored or counted
    group: str
    page: bytes
    context: Context
    live: Live  # the version that the page belongs to
    step: Step


class Decisions:
    def __init__(self, database: Database, catalog: Catalog, outage: Outage | None = None) -> None:
        self._database, self._catalog, self._outage = database, catalog, outage or Outage(None)
        self.influence: dict[int, Influence] = defaultdict(Influence)
        self._batchers: dict[tuple[int, int], Batcher[Ask, Placed]] = {}
        self._rng = np.random.default_rng()

    def batcher(self, id: int, step: int) -> Batcher[Ask, Placed]:
        if (id, step) not in self._batchers:
            self._batchers[id, step] = Batcher(
                "decisions", partial(self.place, id, step), MOST_WAITING, lanes=2
            )
        return self._batchers[id, step]

    async def visitor_of(self, live: Live, visit: bytes) -> bytes | None:
        """Whose visit this is, for a funnel that goes on where the visitor's id is not known."""
        with suppress(Unavailable):  # then the spool remembers the visit, to look it up later
            return await self._outage.attempt(visits.visitor_of, self._database, live.id, visit)
        return None

    async def place(self, id: int, index: int, asks: Sequence[Ask]) -> list[Placed]:
        """Each visitor's page for one step, safe in Postgres or the spool when this returns."""
        live, now = self._catalog.by_id[id], time.time()
        if (state := live.entry.state_at(now)) != "running":
            step = live.steps[index]
            answers = [
                Placed(None, state, live.page_for_all(step, a.context, now), a.context, live, step)
                for a in asks
            ]
        else:
            waiting = {(ask.visitor, ask.keyed): ask for ask in asks}
            placed, proposed = dict[Key, Placed](), Proposed()
            try:
                await self._outage.attempt(self._store, live, index, waiting, now, placed, proposed)
            except Unavailable:
                waiting = {key: ask for key, ask in waiting.items() if key not in placed}
                placed |= await self._spool(id, index, waiting, now, proposed)
            answers = [placed[ask.visitor, ask.keyed] for ask in asks]
        for group, count in Counter([answer.group for answer in answers]).items():
            metrics.decisions(live.experiment.name, group).inc(count)
        return answers

    def _propose(self, live: Live, index: int, asks: dict[Key, Ask], now: float) -> list[NewVisit]:
        new = propose(live, live.steps[index], list(asks.values()), now, self._rng)
        self.influence[live.id].mark(new, now)
        return new

    async def _spool(
        self, id: int, index: int, asks: dict[Key, Ask], now: float, proposed: Proposed
    ) -> dict[Key, Placed]:
        """What was proposed is kept, since the statement that failed may yet take effect."""
        live = self._catalog.by_id[id]
        step, fresh = live.steps[index], {k: ask for k, ask in asks.items() if k not in proposed}
        new = zip(fresh, self._propose(live, index, fresh, now), strict=True)
        proposed = proposed | {key: (live.experiment.version, visit) for key, visit in new}
        spooled = [
            SpooledVisit(now, id, index, *proposed[key], ask.after) for key, ask in asks.items()
        ]
        placed, repeats, displays = {}, [], []
        for (key, ask), kept in zip(
            asks.items(), await self._outage.add_visits(spooled), strict=True
        ):
            visit = kept.visit
            if visit is not proposed[key][1]:
                repeats.append(proposed[key][1])
            known = kept.definition <= live.experiment.version
            if known and (page := step.still_allowed(visit.page, ask.context, now)):
                placed[key] = Placed(visit.id, visit.group, page, ask.context, live, step)
                if visit.awaits_display and not ask.confirm:
                    displays.append(SpooledEvent(now, NewEvent(visit.id, id, ask.keyed, DISPLAY)))
            else:
                placed[key] = Placed(None, visit.group, step.control, ask.context, live, step)
        self.influence[id].unmark(repeats)
        if displays:
            await self._outage.add_events(displays)
        return placed

    async def _store(
        self,
        live: Live,
        index: int,
        waiting: dict[Key, Ask],
        now: float,
        placed: dict[Key, Placed],
        proposed: Proposed,
    ) -> None:
        """Fills in `placed`, and notes in `proposed` how far it got in case it fails."""
        if len(live.steps) > 1:
            live, found = await self._assigned(live, waiting)
            waiting = await with_journeys(self._database, live, index, waiting, found)
        replacing: list[Assigned] = []
        for _ in range(MOST_ATTEMPTS):
            step, new = live.steps[index], self._propose(live, index, waiting, now)
            proposed.update(zip(waiting, zip(repeat(live.experiment.version), new), strict=True))
            lost = await visits.insert(
                self._database, live.id, index, live.experiment.version, new, replacing=replacing
            )
            for (key, ask), visit in zip(waiting.items(), new, strict=True):
                if visit.id not in lost:
                    placed[key] = Placed(visit.id, visit.group, visit.page, ask.context, live, step)
            if not lost:
                return
            self.influence[live.id].unmark(visit for visit in new if visit.id in lost)
            waiting = {key: ask for key, ask in waiting.items() if key not in placed}
            live, found = await self._assigned(live, waiting)
            stored = {(visit.visitor, visit.keyed): visit for visit in found if visit.step == index}
            step, replacing, displays = live.steps[index], [], []
            for key, ask in list(waiting.items()):
                if not (old := stored.get(key) or stored.get((ask.visitor, False))):
                    continue
                page = step.still_allowed(old.page, ask.context, now)
                if page is None or (old.group == HOLDOUT and page != step.control):
                    replacing.append(old)
                    waiting[key] = following(ask, old, live)
                    continue
                placed[key] = Placed(old.id, old.group, page, ask.context, live, step)
                del waiting[key]
                if old.awaits_display and not ask.confirm:
                    displays.append(NewEvent(old.id, live.id, ask.keyed, DISPLAY))
            await events.insert(self._database, displays)
            if not waiting:
                return
        raise Unavailable("the experiment kept changing")

    async def _assigned(self, live: Live, keys: Iterable[Key]) -> tuple[Live, list[Assigned]]:
        """These visitors' visits, and a version of the experiment that knows all their pages."""
        found = await visits.assigned(self._database, live.id, [visitor for visitor, _ in keys])
        if any(visit.definition > live.experiment.version for visit in found):
            await self._catalog.refresh()  # another worker is ahead of this one
            live = self._catalog.by_id[live.id]
        return live, found
