"""One round of a stage: which visits it takes in or must correct, and their outcomes."""

from collections import defaultdict

import msgspec
import numpy as np
from msgspec import Struct

from pagebandit.model.credit.exclusions import Exclusion
from pagebandit.model.credit.outcomes import ABSENT, QUIET, Event, Outcome, Result, outcomes
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.ids import visit_keys
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import queue, retraining
from pagebandit.store.learning.queue import Stage, StoredVisit
from pagebandit.store.postgres.database import Connection, Database

ROUND_VISITS = 20_000  # bounds a round's memory; larger rounds spread the cost of a checkpoint
_decode_contexts = msgspec.json.Decoder(list[Context]).decode


class Change(Struct, frozen=True, gc=False):
    visit: StoredVisit
    before: Outcome  # ABSENT when the stage meets the visit for the first time
    after: Outcome


class Intake(Struct, frozen=True):
    entry: Entry
    stage: Stage
    changes: list[Change]
    batches: list[int]
    taken: dict[bytes, Outcome]
    matched: list[bytes]
    unmatched: dict[bytes, int]  # the number of events, by an id that no visit has
    full: bool  # more work is probably waiting

    async def commit(self, connection: Connection) -> None:
        """Call it in the transaction that stores the stage's effect."""
        await queue.finish(connection, self.entry.id, self.stage, self.batches)
        if self.taken:
            await queue.save_taken(connection, self.entry.id, self.stage, self.taken)
        if self.stage == Stage.COUNT and (self.matched or self.unmatched):
            await queue.save_unmatched(connection, self.entry.id, self.matched, self.unmatched)


async def take(database: Database, id: int, stage: Stage, wait: float) -> Intake:
    """Reads the visits that are older than `wait` and those whose events changed. Writes nothing.

    The queue is read first. So an event that this round misses has a row for the next, and the
    experiment is at least as new as every visit.
    """
    arrived, changed = [
        await queue.next_rows(database, id, stage, events=events, wait=age, most=ROUND_VISITS)
        for events, age in ((False, wait), (True, 0.0))
    ]
    new = {visit for visits in arrived.values() for visit in visits}
    touched = {visit for visits in changed.values() for visit in visits}
    full = max(len(new), len(touched)) >= ROUND_VISITS or queue.MOST_ROWS in map(
        len, (arrived, changed)
    )
    if touched and stage != Stage.COUNT:  # most events come before their visit's turn
        touched = await queue.past(database, id, stage, touched)
    visits = await with_families(database, id, new | touched)
    events: dict[bytes, list[Event]] = defaultdict(list)
    for event in await queue.events(database, id, touched | visits.keys()):
        events[event.visit].append(event)

    (entry,) = await experiments.read(database, ids=[id])
    window = wait if stage == Stage.SETTLE else entry.experiment.attribution_window

    origins = {visit.origin for visit in visits.values() if visit.origin}
    families: dict[bytes, list[StoredVisit]] = defaultdict(list)
    changes = []
    for visit in visits.values():
        if visit.origin or visit.id in events or visit.id in origins:
            families[visit.origin or visit.id].append(visit)
        elif visit.id in new and not visit.awaits_display:
            changes.append(Change(visit, ABSENT, QUIET))

    known = [visit for family in families.values() for visit in family if visit.id not in new]
    waiting = await queue.waiting(database, id, stage, {visit.batch for visit in known})
    earlier = await queue.taken(database, id, stage, [visit.id for visit in known])
    taken = {}
    for family in families.values():
        theirs = [event for visit in family for event in events.get(visit.id, ())]
        found = outcomes(family, theirs, entry.experiment.definition, window)
        for visit, after in zip(family, found, strict=True):
            if visit.id in new:
                before = ABSENT
            elif visit.batch in waiting:
                continue  # its own turn will come, and will see these events
            else:
                before = earlier.get(visit.id) or (ABSENT if visit.awaits_display else QUIET)
            if after != earlier.get(visit.id):
                taken[visit.id] = after
            if after != before:
                changes.append(Change(visit, before, after))

    exclusions = await retraining.exclusions(database, id)
    changes = _admitted(changes, stage, exclusions)
    unmatched = {
        visit: count
        for visit, named in events.items()
        if visit not in visits and (count := sum(event.name != DISPLAY for event in named))
    }
    matched = [*(events.keys() | touched - visits.keys()) - unmatched.keys()]
    return Intake(entry, stage, changes, [*arrived, *changed], taken, matched, unmatched, full)


def _admitted(changes: list[Change], stage: Stage, exclusions: list[Exclusion]) -> list[Change]:
    """The changes that this stage may act on."""
    for exclusion in exclusions:
        changes = [c for c in changes if not exclusion.covers(c.visit.source, c.visit.seen)]
    if stage != Stage.LEARN:
        changes = [change for change in changes if change.visit.group != IMPORTED]
    return changes


async def with_families(database: Database, id: int, ids: set[bytes]) -> dict[bytes, StoredVisit]:
    """These visits, in order of time, and all others of their visitors."""
    visits = {visit.id: visit for visit in await queue.visits(database, id, sorted(ids))}
    origins = [visit.origin or visit.id for visit in visits.values()]
    if others := {*origins, *await queue.followers(database, id, origins)} - visits.keys():
        visits |= {visit.id: visit for visit in await queue.visits(database, id, others)}
    return visits


def as_visits(stored: list[StoredVisit], experiment: Experiment) -> Visits:
    return Visits(
        visit_keys([visit.id for visit in stored]),
        np.array([visit.seen for visit in stored]),
        _decode_contexts("[" + ",".join([visit.context for visit in stored]) + "]"),
        experiment.pages([visit.page for visit in stored]),
        np.array([visit.probability for visit in stored]),
    )


def as_labels(results: list[Result]) -> Labels:
    return Labels(
        np.array([result.converted for result in results], bool),
        np.array([result.value for result in results], float),
        np.array([result.lag for result in results], float),
        [result.events for result in results],
    )
