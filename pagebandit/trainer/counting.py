"""The stages that keep the tallies, from which every report is made."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

import msgspec
import numpy as np

from pagebandit.model.credit.outcomes import ABSENT, QUIET, Outcome
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.stats import events, segments
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import Tally
from pagebandit.model.stats.tallying import ALL_TIME, Ledger, Part, Place, columns_of, tallies
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import leases
from pagebandit.store.learning import tallies as stored
from pagebandit.store.learning.leases import Lease
from pagebandit.store.learning.queue import Stage, StoredVisit
from pagebandit.store.postgres.database import Database
from pagebandit.trainer.intake import Change, Intake, take

_decode_contexts = msgspec.json.Decoder(list[Context]).decode


async def count(database: Database, lease: Lease, stage: Stage, wait: float) -> Intake:
    """One round. Settling counts only what a visit did while it waited."""
    id, settled = lease.experiment, stage == Stage.SETTLE
    intake = await take(database, id, stage, wait)
    new: list[tuple[Place, Tally]] = []
    if changes := intake.changes:
        current = intake.entry.experiment
        older = {change.visit.definition for change in changes} - {current.version}
        versions = await experiments.versions(database, id, older) if older else {}
        new += differences(
            changes,
            versions | {current.version: current},
            known_segments=await stored.segments(database, id),
            event_names=await _event_names(database, intake, settled),
            origin=await stored.origin(database, id) or min(c.visit.seen for c in changes),
            settled=settled,
        )
    async with leases.leading(database, lease) as connection:
        await stored.add(connection, id, new)
        await intake.commit(connection)
    return intake


async def _event_names(database: Database, intake: Intake, settled: bool) -> set[str]:
    """Those that are tallied: the guardrails', and the first few others to be counted."""
    sent = Counter(
        name
        for change in intake.changes
        if change.before is not ABSENT or change.after is not QUIET
        for outcome in (change.before, change.after)
        if outcome.visitor
        for name in outcome.visitor.events
    )
    if not sent:
        return set()
    whole = Place(Part.TRAFFIC, EVERYONE, ALL_TIME)
    known = events.names((await stored.at(database, intake.entry.id, [whole])).get(whole, {}))
    guarded = intake.entry.experiment.definition.guardrails.keys()
    room = 0 if settled else max(0, events.MOST_NAMES - len(known - guarded))
    fresh = [name for name, _ in sent.most_common() if name not in known and name not in guarded]
    return sent.keys() & {*known, *guarded, *fresh[:room]}


def differences(
    changes: Sequence[Change],
    versions: Mapping[int, Experiment],
    *,
    known_segments: Collection[str],
    event_names: Collection[str],
    origin: float,
    settled: bool,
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
        members = {}
        if any(segments.slots(experiment)):
            contexts = _decode_contexts("[" + ",".join([v.context for v in visits]) + "]")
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
