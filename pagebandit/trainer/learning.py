"""The stage that feeds an experiment's learners, and stores what they have become."""

import asyncio
import secrets
from itertools import product

from pagebandit.model.arrays import pack, unpack
from pagebandit.model.experiment import Experiment
from pagebandit.model.groups import HOLDOUT
from pagebandit.model.outcomes import Result
from pagebandit.model.policies import encode_policy
from pagebandit.store import experiments, leases, policies
from pagebandit.store.database import Database
from pagebandit.store.experiments import Entry
from pagebandit.store.leases import Lease
from pagebandit.store.policies import Checkpoint, Seat
from pagebandit.store.queue import Stage, StoredVisit
from pagebandit.trainer.intake import Change, Intake, as_labels, as_visits, take
from pagebandit.trainer.learner import Learner
from pagebandit.trainer.strategies import learner_class


class Learning:
    """An experiment's learners, as of the last commit. After any failure it must be thrown away."""

    def __init__(self, database: Database, lease: Lease) -> None:
        self.lease, self._database = lease, database
        self._learners: dict[Seat, tuple[str, Learner]] = {}  # each with its strategy
        self._version = 0

    async def round(self, delay: float, published_for: int) -> Intake:
        """Learns from matured visits and changed labels, and publishes for the current version."""
        database = self._database
        intake = await take(database, self.lease.experiment, Stage.LEARN, delay)
        entry, experiment = intake.entry, intake.entry.experiment
        edited = experiment.version != published_for
        changes = [change for change in intake.changes if _alters_label(change)]
        saved: dict[Seat, Checkpoint] = {}
        published: dict[Seat, bytes] = {}
        if changes or edited:
            if self._version != experiment.version:
                await self._seat_learners(entry)
            now = await experiments.now(database)
            # In a thread, so that leases are renewed and visits counted meanwhile.
            saved, published = await asyncio.to_thread(self._teach, experiment, changes, now)
        async with leases.leading(database, self.lease) as connection:
            await intake.commit(connection)
            if changes or edited:
                trained = sum(change.before.visit is None for change in changes)
                loss = next((learner.loss for _, learner in self._learners.values()), None)
                await policies.save_checkpoints(connection, entry.id, saved)
                await policies.advance(connection, entry.id, trained, loss, experiment.version)
                await policies.publish(connection, entry.id, published)
        return intake

    async def _seat_learners(self, entry: Entry) -> None:
        """Gives each group its learner: the one in memory, its checkpoint or a new one."""
        experiment, seated = entry.experiment, {}
        stored = await policies.checkpoints(self._database, entry.id)
        for step, group in product(range(experiment.step_count), experiment.groups[1:]):
            seat, strategy = (step, group.name), group.strategy
            view = experiment.view(*seat)
            kind = await asyncio.to_thread(learner_class, strategy)  # importing takes seconds
            if seat in self._learners and self._learners[seat][0] == strategy:
                learner = self._learners[seat][1]
                await asyncio.to_thread(learner.edit, view)
            elif seat in stored and stored[seat].strategy == strategy:
                learner = await asyncio.to_thread(kind.restore, view, unpack(stored[seat].data))
            else:
                learner = await asyncio.to_thread(kind, view, secrets.randbits(32))
                if ancestors := await self._ancestors(experiment, step, strategy):
                    await asyncio.to_thread(learner.inherit, [(e, unpack(d)) for e, d in ancestors])
            seated[seat] = strategy, learner
        self._learners, self._version = seated, experiment.version

    async def _ancestors(
        self, experiment: Experiment, step: int, strategy: str
    ) -> list[tuple[Experiment, bytes]]:
        found = []
        for entry in await experiments.read(self._database, names=experiment.definition.start_from):
            stored = await policies.checkpoints(self._database, entry.id)
            alike = [c.data for (s, _), c in stored.items() if (s, c.strategy) == (step, strategy)]
            # Read again, since a checkpoint needs a version that is no older than itself.
            (entry,) = await experiments.read(self._database, ids=[entry.id])
            found += [(entry.experiment.view(step), data) for data in alike[:1]]
        return found

    def _teach(
        self, experiment: Experiment, changes: list[Change], now: float
    ) -> tuple[dict[Seat, Checkpoint], dict[Seat, bytes]]:
        saved, published = {}, {}
        for (step, group), (strategy, learner) in self._learners.items():
            new: list[tuple[StoredVisit, Result]] = []
            corrected: list[tuple[StoredVisit, Result, Result]] = []
            for change in changes:
                visit, before, after = change.visit, change.before.visit, change.after.visit
                # The holdout's visits are evidence about the control page, free for every learner.
                if after and visit.step == step and visit.group in (group, HOLDOUT):
                    if before:
                        corrected.append((visit, before, after))
                    else:
                        new.append((visit, after))
            if new:
                visits, results = map(list, zip(*new, strict=True))
                learner.learn(as_visits(visits, experiment), as_labels(results), now)
            if corrected:
                visits, old, results = map(list, zip(*corrected, strict=True))
                learner.correct(
                    as_visits(visits, experiment), as_labels(old), as_labels(results), now
                )
            published[step, group] = encode_policy(learner.publish(now))
            saved[step, group] = Checkpoint(strategy, pack(learner.save()))
        return saved, published


def _alters_label(change: Change) -> bool:
    before, after = change.before.visit, change.after.visit
    if before is None or after is None:
        return after is not None
    return (before.converted, before.value, before.lag) != (after.converted, after.value, after.lag)
