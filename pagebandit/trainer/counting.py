"""The stages that keep the tallies, from which every report is made."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np
from msgspec.structs import replace

from pagebandit.model.credit.exclusions import Exclusions
from pagebandit.model.credit.outcomes import ABSENT, QUIET, Outcome
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.policy import Policy
from pagebandit.model.stats import segments
from pagebandit.model.stats.tally import Tally
from pagebandit.model.stats.tallying import Ledger, Place, columns_of, tallies
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import leases, queue, retraining, sources
from pagebandit.store.learning import tallies as stored
from pagebandit.store.learning.leases import Lease, LeaseLost
from pagebandit.store.learning.policies import Seat
from pagebandit.store.learning.queue import Stage, StoredVisit
from pagebandit.store.postgres.database import STALL_SECONDS, Connection, Database
from pagebandit.trainer import judging, left_out
from pagebandit.trainer.intake import (
    ROUND_VISITS,
    Change,
    Intake,
    admitted,
    contexts_of,
    held_by,
    take,
)
from pagebandit.trainer.judging import Hearing
from pagebandit.trainer.latecomers import Latecomers, Tallied
from pagebandit.trainer.predictions import served_policies, with_predictions


async def count(database: Database, lease: Lease, stage: Stage, wait: float) -> tuple[Intake, int]:
    """One round, and the bytes that it wrote. Settling counts what a visit did while it waited."""
    id, new = lease.experiment, list[tuple[Place, Tally]]()
    intake = await take(database, id, stage, wait)
    turn, latecomers = _shared_by_stages(database, lease)
    # The stages take turns, or a settling round could miss a place that is given meanwhile.
    async with turn:
        hearing = await judging.hear(database, intake) if stage == Stage.COUNT else None
        if hearing and hearing.set_aside:
            await _set_aside(database, lease, intake, hearing)
            raise LeaseLost  # the round is redone under the next lease, without those sources
        if changes := intake.changes:
            usual, late = await latecomers.choose(intake, stage == Stage.SETTLE)
            origin = await stored.origin(database, id) or min(c.visit.seen for c in changes)
            new += await _tallied(database, intake.entry, changes, usual, origin, stage)
            if late.segments or late.events:
                known = usual.segments | {place.segment for place, _ in new}
                new += await _caught_up(
                    database, intake, Tallied(known, usual.events), late, origin
                )
        async with leases.leading(database, lease) as connection:
            written = await stored.add(connection, id, new)
            await intake.commit(connection)
            if hearing:
                await hearing.commit(connection)
                counts = left_out.by_reason(intake.arrived, changes, intake.exclusions)
                await left_out.store(connection, id, counts)
    return intake, written


async def _set_aside(database: Database, lease: Lease, intake: Intake, hearing: Hearing) -> None:
    """Stores the verdicts, and in the same transaction takes back all that those sources added.

    The lease's lock keeps the other stages from committing meanwhile, and revoking it then voids
    any round of theirs that has read these visits.
    """
    entry, id, before = intake.entry, lease.experiment, intake.exclusions
    after = Exclusions(before.by_admin, before.set_aside | hearing.set_aside)
    ids = await sources.visits_of(database, id, hearing.set_aside)
    earliest = math.inf
    async with leases.leading(database, lease) as connection:
        await hearing.withdraw(database, connection)
        for start in range(0, len(ids), ROUND_VISITS):
            visits = await queue.visits(database, id, ids[start : start + ROUND_VISITS])
            await _take_back(database, connection, intake, Stage.SETTLE, visits)
            counted = await _take_back(database, connection, intake, Stage.COUNT, visits)
            earliest = min([earliest, *(change.visit.seen for change in counted)])
            waiting = await queue.waiting(database, id, Stage.COUNT, {v.batch for v in visits})
            arrived = [visit for visit in visits if visit.batch not in waiting]
            counts = left_out.by_reason(arrived, [], after)
            counts.subtract(left_out.by_reason(arrived, counted, before))
            await left_out.store(connection, id, counts)
        # No learner can unlearn a visit exactly, so they start again if one may have matured.
        if earliest + entry.experiment.delay < await experiments.now(connection) + STALL_SECONDS:
            await retraining.relearn(connection, id, "a source was set aside")
        await leases.revoke(connection, id)


async def _take_back(
    database: Database,
    connection: Connection,
    intake: Intake,
    stage: Stage,
    visits: list[StoredVisit],
) -> list[Change]:
    """Subtracts from a stage's tallies all that they hold of these visits, and returns that."""
    id = intake.entry.id
    holdings = admitted(await held_by(database, id, stage, visits), stage, intake.exclusions)
    if undone := [Change(change.visit, change.after, ABSENT) for change in holdings]:
        usual, _ = await Latecomers(database, id).choose(replace(intake, changes=undone), True)
        origin = await stored.origin(database, id) or 0
        negative = await _tallied(database, intake.entry, undone, usual, origin, stage)
        await stored.add(connection, id, negative)
    return holdings


@lru_cache(maxsize=4096)
def _shared_by_stages(database: Database, lease: Lease) -> tuple[asyncio.Lock, Latecomers]:
    return asyncio.Lock(), Latecomers(database, lease.experiment)


async def _tallied(
    database: Database,
    entry: Entry,
    changes: Sequence[Change],
    wanted: Tallied,
    origin: float,
    stage: Stage,
) -> Iterator[tuple[Place, Tally]]:
    current = entry.experiment
    older = {change.visit.definition for change in changes} - {current.version}
    versions = await experiments.versions(database, entry.id, older) if older else {}
    return differences(
        changes,
        versions | {current.version: current},
        known_segments=wanted.segments,
        event_names=wanted.events,
        origin=origin,
        settled=stage == Stage.SETTLE,
        served=await served_policies(database, entry.id, current),
    )


async def _caught_up(
    database: Database, intake: Intake, usual: Tallied, late: Tallied, origin: float
) -> list[tuple[Place, Tally]]:
    """The tallies that the `late` segments and events would have, had they always had a place."""
    entry, found = intake.entry, list[tuple[Place, Tally]]()
    wanted = Tallied(usual.segments | late.segments, usual.events | late.events)

    async def add(changes: list[Change], stage: Stage) -> None:
        for place, tally in await _tallied(database, entry, changes, wanted, origin, stage):
            if place.segment in late.segments:
                found.append((place, tally))
            elif place.segment in usual.segments:
                own = {name: table for name, table in tally.items() if name.event in late.events}
                found.extend([(place, own)] if own else [])

    ids = await stored.visits_with(database, entry.id, late.segments, late.events)
    for start in range(0, len(ids), ROUND_VISITS):
        visits = await queue.visits(database, entry.id, ids[start : start + ROUND_VISITS])
        for stage in Stage.COUNT, Stage.SETTLE:
            holdings = await held_by(database, entry.id, stage, visits)
            await add(admitted(holdings, stage, intake.exclusions), stage)
    await add(intake.changes, Stage.COUNT)
    return found


def differences(
    changes: Sequence[Change],
    versions: Mapping[int, Experiment],
    *,
    known_segments: Collection[str],
    event_names: Collection[str],
    origin: float,
    settled: bool,
    served: Mapping[Seat, Policy],
) -> Iterator[tuple[Place, Tally]]:
    """What these changes add to the tallies."""
    by_version: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        by_version[change.visit.definition].append(change)
    for version, own in by_version.items():
        experiment, undone = versions[version], [c for c in own if c.before is not ABSENT]
        visits = [change.visit for change in own + undone]
        outcomes = [change.after for change in own] + [change.before for change in undone]
        ledger = _ledger(experiment, visits, outcomes, len(undone), event_names)
        members, segmented = {}, any(segments.slots(experiment))
        contexts = contexts_of(visits) if served or segmented else []
        if served:
            ledger = with_predictions(ledger, contexts, served)
        if segmented:
            members = segments.members(experiment, contexts, known_segments, admit=not settled)
            known_segments = {*known_segments, *members}
        yield from tallies(ledger, members, origin, settled)


def _ledger(
    experiment: Experiment,
    visits: list[StoredVisit],
    outcomes: list[Outcome],
    undone: int,
    event_names: Collection[str],
) -> Ledger:
    """The last `undone` of the outcomes are to be taken back."""
    columns = np.tile(np.array(columns_of(QUIET), float), (len(visits), 1))
    had = {name: np.zeros(len(visits), bool) for name in event_names}
    if rows := [row for row, outcome in enumerate(outcomes) if outcome is not QUIET]:
        columns[rows] = [columns_of(outcomes[row]) for row in rows]
    for row in rows if had else ():
        if visitor := outcomes[row].visitor:
            for name in had.keys() & visitor.events:
                had[name][row] = True
    groups = [visit.group for visit in visits]
    places = {name: place for place, name in enumerate(sorted(set(groups)))}
    chances = b"".join([visit.variant_probabilities for visit in visits])
    holdout_when = cache(experiment.holdout_when)
    return Ledger(
        experiment,
        list(places),
        signs=np.repeat([1.0, -1.0], [len(visits) - undone, undone]),
        seen=np.fromiter([visit.seen for visit in visits], float),
        groups=np.frombuffer(bytes(map(places.__getitem__, groups)), np.uint8),
        holdouts=np.array([holdout_when(v.group, v.group_probability) for v in visits]),
        steps=np.frombuffer(bytes([visit.step for visit in visits]), np.uint8),
        pages=experiment.pages([visit.page for visit in visits]),
        chances=np.frombuffer(chances, "<f4").reshape(-1, sum(experiment.sizes)),
        outcomes=columns,
        events=had,
    )
