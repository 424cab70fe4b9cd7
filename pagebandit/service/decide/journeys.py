"""What a visitor's earlier visits mean for their next one."""

from collections.abc import Sequence

from msgspec.structs import replace

from pagebandit.model.experiment.funnel import with_journey
from pagebandit.service.decide.live import Live
from pagebandit.service.decide.proposals import Ask, Key
from pagebandit.store.learning import queue
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic.visits import Assigned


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
