"""What a visitor's earlier visits mean for their next one."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pagebandit.model.credit.exposures import Exposures
from pagebandit.model.experiment.funnel import with_journey
from pagebandit.service.decide.live import Live
from pagebandit.service.decide.proposals import Ask, Key
from pagebandit.store.learning import queue
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic.visits import Assigned


def own_visit(stored: Mapping[Key, Assigned], key: Key) -> Assigned | None:
    """A keyed caller takes over the visit that a browser made, and never the other way round."""
    return stored.get(key) or stored.get((key[0], False))


async def ended(
    database: Database, live: Live, assigned: Sequence[Assigned], now: float | None = None
) -> set[bytes]:
    """Those of the visits whose attribution window has closed, by default as of now."""
    window = live.experiment.attribution_window
    # No window opens before a visitor's first decision, so most returns need no further query.
    old = [visit for visit in assigned if (now or visit.now) >= visit.first_seen + window]
    if not old:
        return set()
    families = await queue.families(database, live.id, [visit.id for visit in old])
    return {
        visit.id
        for visit in old
        # A visitor who has just been erased has no family of visits.
        if (family := families.get(visit.origin or visit.id))
        and Exposures(*family, window).has_ended(visit.id, now or visit.now)
    }


def following(ask: Ask, earlier: Assigned, live: Live) -> Ask:
    """A visitor's later visit stays in their group, if that still exists."""
    same = [group for group in live.experiment.groups if group.name == earlier.group]
    group = replace(same[0], share=earlier.group_probability) if same else None
    return replace(ask, group=group, origin=earlier.origin or earlier.id)


async def with_journeys(
    database: Database, live: Live, step: int, asks: dict[Key, Ask], assigned: Sequence[Assigned]
) -> dict[Key, Ask]:
    """Adds what the funnel's other steps know: the group, the pages shown and the events."""
    others = sorted((v for v in assigned if v.step != step), key=lambda v: (v.keyed, v.step))
    done: dict[bytes, set[str]] = {visit.id: set() for visit in others}
    for event in await queue.events(database, live.id, done) if done else ():
        done[event.visit].add(event.name)
    theirs: dict[bytes, list[Assigned]] = {}
    for visit in others:
        theirs.setdefault(visit.visitor, []).append(visit)
    informed = dict(asks)
    for key, ask in asks.items():
        if earlier := theirs.get(ask.visitor):
            journey = {v.step: (v.page, done[v.id]) for v in earlier if v.step < step}
            context = with_journey(live.experiment, ask.context, journey)
            informed[key] = following(replace(ask, context=context), earlier[0], live)
    return informed
