"""Gives visitors their pages: one statement for a batch, and a second for those who return."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.context import Context
from pagebandit.model.definition import DISPLAY
from pagebandit.model.funnel import with_journey
from pagebandit.model.groups import HOLDOUT
from pagebandit.model.ids import parse_visit_id
from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.catalog import Catalog
from pagebandit.service.live import Live, Step
from pagebandit.service.proposals import Ask, propose
from pagebandit.store import events, queue, visits
from pagebandit.store.database import Database, Unavailable
from pagebandit.store.events import NewEvent
from pagebandit.store.visits import Assigned

MOST_ATTEMPTS = 5  # a second is needed only when a page is replaced, a third only in a race
Key: TypeAlias = tuple[bytes, bool]  # (visitor, keyed)


class Placed(Struct, frozen=True, gc=False):
    id: bytes | None  # None while the experiment is not running: nothing is stored or counted
    group: str
    page: bytes
    context: Context
    live: Live  # the version that the page belongs to
    step: Step


class Decisions:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database, self._catalog = database, catalog
        self._batchers: dict[tuple[int, int], Batcher[Ask, Placed]] = {}
        self._rng = np.random.default_rng()

    def batcher(self, id: int, step: int) -> Batcher[Ask, Placed]:
        if (id, step) not in self._batchers:
            self._batchers[id, step] = Batcher("decisions", partial(self.place, id, step))
        return self._batchers[id, step]

    async def visitor_of(self, live: Live, visit: str) -> bytes | None:
        """Whose visit this is, for a funnel that goes on where the visitor's id is not known."""
        return await visits.visitor_of(self._database, live.id, parse_visit_id(visit, "after"))

    async def place(self, id: int, index: int, asks: Sequence[Ask]) -> list[Placed]:
        """Each visitor's page for one step, which is in Postgres by the time this returns."""
        live, now = self._catalog.by_id[id], time.time()
        if (state := live.entry.state_at(now)) != "running":
            step = live.steps[index]
            answers = [
                Placed(None, state, live.page_for_all(step, a.context, now), a.context, live, step)
                for a in asks
            ]
        else:
            waiting = {(ask.visitor, ask.keyed): ask for ask in asks}
            if len(live.steps) > 1:
                live, waiting = await self._with_journeys(live, index, waiting)
            placed = await self._store(live, index, waiting, now)
            answers = [placed[ask.visitor, ask.keyed] for ask in asks]
        for group, count in Counter([answer.group for answer in answers]).items():
            metrics.decisions(live.experiment.name, group).inc(count)
        return answers

    async def _store(
        self, live: Live, index: int, waiting: dict[Key, Ask], now: float
    ) -> dict[Key, Placed]:
        placed: dict[Key, Placed] = {}
        replacing: list[Assigned] = []
        for _ in range(MOST_ATTEMPTS):
            step = live.steps[index]
            new = propose(live, step, list(waiting.values()), now, self._rng)
            lost = await visits.insert(
                self._database, live.id, index, live.experiment.version, new, replacing=replacing
            )
            for (key, ask), visit in zip(waiting.items(), new, strict=True):
                if visit.id not in lost:
                    placed[key] = Placed(visit.id, visit.group, visit.page, ask.context, live, step)
            if not lost:
                return placed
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
                    waiting[key] = _following(ask, old, live)
                    continue
                placed[key] = Placed(old.id, old.group, page, ask.context, live, step)
                del waiting[key]
                if old.awaits_display and not ask.confirm:
                    displays.append(NewEvent(old.id, live.id, ask.keyed, DISPLAY))
            await events.insert(self._database, displays)
            if not waiting:
                return placed
        raise Unavailable("the experiment kept changing")

    async def _assigned(self, live: Live, keys: Iterable[Key]) -> tuple[Live, list[Assigned]]:
        """These visitors' visits, and a version of the experiment that knows all their pages."""
        found = await visits.assigned(self._database, live.id, [visitor for visitor, _ in keys])
        if any(visit.definition > live.experiment.version for visit in found):
            await self._catalog.refresh()  # another worker is ahead of this one
            live = self._catalog.by_id[live.id]
        return live, found

    async def _with_journeys(
        self, live: Live, index: int, asks: dict[Key, Ask]
    ) -> tuple[Live, dict[Key, Ask]]:
        """Adds what the funnel's other steps know: the group, the pages shown and the events."""
        live, found = await self._assigned(live, asks)
        others = sorted((v for v in found if v.step != index), key=lambda v: (v.keyed, v.step))
        done: dict[bytes, set[str]] = {visit.id: set() for visit in others}
        for event in await queue.events(self._database, live.id, done) if done else ():
            done[event.visit].add(event.name)
        theirs: dict[bytes, list[Assigned]] = {}
        for visit in others:
            theirs.setdefault(visit.visitor, []).append(visit)
        informed = dict(asks)
        for key, ask in asks.items():
            if earlier := theirs.get(ask.visitor):
                journey = {v.step: (v.page, done[v.id]) for v in earlier if v.step < index}
                context = with_journey(live.experiment, ask.context, journey)
                informed[key] = _following(replace(ask, context=context), earlier[0], live)
        return live, informed


def _following(ask: Ask, earlier: Assigned, live: Live) -> Ask:
    """A visitor's later visit stays in their group, if that still exists."""
    same = [group for group in live.experiment.groups if group.name == earlier.group]
    group = replace(same[0], share=earlier.group_probability) if same else None
    return replace(ask, group=group, origin=earlier.origin or earlier.id)
