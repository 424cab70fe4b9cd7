"""One round of a stage: which visits it takes in or must correct, and their outcomes."""

import math
from collections import defaultdict

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.credit.events import Event
from pagebandit.model.credit.exclusions import Exclusions
from pagebandit.model.credit.outcomes import ABSENT, QUIET, Outcome, Result, outcomes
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
    visit: StoredVisit  # its `seen` is its display, if that came late
    before: Outcome  # ABSENT when the stage meets the visit for the first time
    after: Outcome


class Intake(Struct, frozen=True):
    entry: Entry
    stage: Stage
    changes: list[Change]
    arrived: list[StoredVisit]  # the visits whose turn has come, whether or not they count
    exclusions: Exclusions
    batches: list[int]
    taken: dict[bytes, Outcome]
    postponed: dict[bytes, float]  # when each began that was displayed too lately for this stage
    matched: list[bytes]
    unmatched: dict[bytes, int]  # the events other than displays, by an id that no visit has
    full: bool  # more work is probably waiting

    async def commit(self, connection: Connection) -> None:
        """Call it in the transaction that stores the stage's effect."""
        await queue.finish(connection, self.entry.id, self.stage, self.batches)
        if self.taken:
            await queue.save_taken(connection, self.entry.id, self.stage, self.taken)
        if self.postponed:
            await queue.postpone(connection, self.entry.id, self.stage, self.postponed)
        if self.stage == Stage.COUNT and (self.matched or self.unmatched):
            await queue.save_unmatched(connection, self.entry.id, self.matched, self.unmatched)


async def take(database: Database, id: int, stage: Stage, wait: float) -> Intake:
    """Reads the visits that are older than `wait` and those whose events changed. Writes nothing.

    The queue is read first. So an event that this round misses has a row for the next, and the
    experiment is at least as new as every visit.
    """
    due_rows, changed_rows = [
        await queue.next_rows(database, id, stage, events=events, wait=age, most=ROUND_VISITS)
        for events, age in ((False, wait), (True, 0.0))
    ]
    due = {visit for visits in due_rows.values() for visit in visits}
    touched = {visit for visits in changed_rows.values() for visit in visits}
    most_rows = max(len(due_rows), len(changed_rows))
    full = max(len(due), len(touched)) >= ROUND_VISITS or most_rows == queue.MOST_ROWS
    if touched and stage != Stage.COUNT:  # most events come before their visit's turn
        touched = await queue.past(database, id, stage, touched)
    visits = await queue.with_families(database, id, due | touched)
    events: dict[bytes, list[Event]] = defaultdict(list)
    for event in await queue.events(database, id, touched | visits.keys()):
        events[event.visit].append(event)
    (entry,) = await experiments.read(database, ids=[id])

    # A visit that was postponed comes in a row that is not its own, and so is not new.
    new = {v.id: v for v in visits.values() if v.batch in due_rows and v.id in due}
    origins = {visit.origin for visit in visits.values() if visit.origin}
    families: dict[bytes, list[StoredVisit]] = defaultdict(list)
    changes = []
    for visit in visits.values():
        if visit.origin or visit.id in events or visit.id in origins or visit.id not in new:
            families[visit.origin or visit.id].append(visit)
        elif not visit.awaits_display:
            changes.append(Change(visit, ABSENT, QUIET))

    known = [visit for family in families.values() for visit in family if visit.id not in new]
    batches = await queue.waiting(database, id, stage, {visit.batch for visit in known})
    waiting = {visit.id for visit in known if visit.batch in batches}
    earlier = await queue.taken(database, id, stage, [visit.id for visit in known])
    latest = await experiments.now(database) - wait if wait and families else math.inf
    window = wait if stage == Stage.SETTLE else math.inf
    taken, postponed = {}, {}
    for family in families.values():
        theirs = [event for visit in family for event in events.get(visit.id, ())]
        found = outcomes(family, theirs, entry.experiment, window, waiting)
        for visit, after in zip(family, found, strict=True):
            if visit.id in waiting:
                continue  # its own turn will come, and will see these events
            before = ABSENT if visit.id in new else held(visit, earlier.get(visit.id))
            if before != ABSENT:  # a correction must reach the period that the visit is in
                after = replace(after, late=before.late)
            elif after.late and visit.seen + after.late > latest:
                postponed[visit.id], after = visit.seen + after.late, ABSENT
            if after != earlier.get(visit.id):
                taken[visit.id] = after
            if after != before:
                changes.append(Change(dated(visit, after), before, after))

    exclusions = await retraining.exclusions(database, id)
    unmatched = {
        visit: sum(event.name != DISPLAY for event in named)
        for visit, named in events.items()
        if visit not in visits
    }
    return Intake(
        entry,
        stage,
        changes=admitted(changes, stage, exclusions),
        arrived=[*new.values()],
        exclusions=exclusions,
        batches=[*due_rows, *changed_rows],
        taken=taken,
        postponed=postponed,
        matched=[*(events.keys() | touched) - unmatched.keys()],
        unmatched=unmatched,
        full=full,
    )


def held(visit: StoredVisit, taken: Outcome | None) -> Outcome:
    """What a stage holds of a visit that has had its turn. One with no events has no record."""
    return taken or (ABSENT if visit.awaits_display else QUIET)


async def held_by(
    database: Database, id: int, stage: Stage, visits: list[StoredVisit]
) -> list[Change]:
    """All that a stage holds of these visits, as if it were taking them in now."""
    waiting = await queue.waiting(database, id, stage, {visit.batch for visit in visits})
    past = [visit for visit in visits if visit.batch not in waiting]
    taken = await queue.taken(database, id, stage, [visit.id for visit in past])
    found = [(visit, held(visit, taken.get(visit.id))) for visit in past]
    return [Change(dated(v, outcome), ABSENT, outcome) for v, outcome in found if outcome != ABSENT]


def dated(visit: StoredVisit, outcome: Outcome) -> StoredVisit:
    return replace(visit, seen=visit.seen + outcome.late) if outcome.late else visit


def admitted(changes: list[Change], stage: Stage, exclusions: Exclusions) -> list[Change]:
    """The changes that this stage may act on."""
    if exclusions.by_admin or exclusions.set_aside:
        changes = [c for c in changes if not exclusions.reason(c.visit.source, c.visit.seen)]
    if stage != Stage.LEARN:
        changes = [change for change in changes if change.visit.group != IMPORTED]
    return changes


def contexts_of(stored: list[StoredVisit]) -> list[Context]:
    return _decode_contexts("[" + ",".join([visit.context for visit in stored]) + "]")


def as_visits(stored: list[StoredVisit], experiment: Experiment) -> Visits:
    return Visits(
        visit_keys([visit.id for visit in stored]),
        np.array([visit.seen for visit in stored]),
        contexts_of(stored),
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
