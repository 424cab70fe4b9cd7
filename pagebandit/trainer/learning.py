"""The stage that feeds an experiment's learners, and stores what they have become."""

import asyncio
from itertools import product

from pagebandit.model.arrays import unpack
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import visit_keys
from pagebandit.model.policy.policies import encode_policy
from pagebandit.model.policy.probes import Plan
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import leases, policies
from pagebandit.store.learning.leases import Lease
from pagebandit.store.learning.policies import Checkpoint, Seat
from pagebandit.store.learning.queue import Stage
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import erasure
from pagebandit.trainer.intake import Change, Intake, take
from pagebandit.trainer.learner_runner import Pupil, alters_label
from pagebandit.trainer.planning import Planning
from pagebandit.trainer.strategies import publish_all


class Learning:
    """An experiment's learners, as of the last commit. After any failure it must be thrown away."""

    def __init__(self, database: Database, lease: Lease) -> None:
        self.lease, self._database = lease, database
        self._pupils: dict[Seat, Pupil] = {}
        self._version, self._planning = 0, Planning(database, lease.experiment)

    async def round(self, delay: float, published_for: int) -> Intake:
        """Learns from matured visits and changed labels, and publishes for the current version."""
        database = self._database
        intake = await take(database, self.lease.experiment, Stage.LEARN, delay)
        entry, experiment = intake.entry, intake.entry.experiment
        edited = experiment.version != published_for
        events = any(group.goals for group in experiment.definition.groups.values())
        changes = [change for change in intake.changes if alters_label(change, events)]
        # Erasing a visitor marks the experiment as edited, so other rounds are spared this query.
        erased = await erasure.to_unlearn(database, entry.id) if edited else []
        saved: dict[Seat, Checkpoint] = {}
        published: dict[Seat, bytes] = {}
        if changes or edited:
            if self._version != experiment.version:
                await self._seat_learners(entry)
            now = await experiments.now(database)
            plan = await self._planning.current(experiment, len(changes), now)
            # In a thread, so that leases are renewed and visits counted meanwhile.
            saved, published = await asyncio.to_thread(self._teach, changes, erased, plan, now)
        async with leases.leading(database, self.lease) as connection:
            await intake.commit(connection)
            if changes or edited:
                trained = sum(change.before.visit is None for change in changes)
                losses = (pupil.learner.loss for pupil in self._pupils.values())
                loss = next((loss for loss in losses if loss is not None), None)
                await policies.save_checkpoints(connection, entry.id, saved)
                await policies.advance(connection, entry.id, trained, loss, experiment.version)
                await policies.publish(connection, entry.id, published)
            if erased:
                await erasure.unlearned(connection, entry.id, erased)
        return intake

    async def _seat_learners(self, entry: Entry) -> None:
        """Gives each group its learner: the one in memory, its checkpoint or a new one."""
        experiment, seated = entry.experiment, {}
        stored = await policies.checkpoints(self._database, entry.id)
        for step, group in product(range(experiment.step_count), experiment.groups[1:]):
            seat = step, group.name
            view = experiment.view(*seat)
            identity = view.options.identity
            # All in threads, since importing a strategy takes seconds, and an edit may refit.
            if (pupil := self._pupils.get(seat)) and pupil.identity == identity:
                await asyncio.to_thread(pupil.edit, view)
            elif seat in stored and stored[seat].strategy == identity:
                pupil = await asyncio.to_thread(Pupil.restore, view, seat, stored[seat])
            else:
                pupil = await asyncio.to_thread(Pupil.new, view, seat)
                if found := await self._ancestors(entry, step, identity):
                    ancestors = [(old, unpack(data)) for old, data in found]
                    await asyncio.to_thread(pupil.learner.inherit, ancestors)
            seated[seat] = pupil
        self._pupils, self._version = seated, experiment.version

    async def _ancestors(
        self, heir: Entry, step: int, identity: str
    ) -> list[tuple[Experiment, bytes]]:
        found = []
        for entry in await experiments.ancestors(self._database, heir):
            stored = await policies.checkpoints(self._database, entry.id)
            alike = [c.data for (s, _), c in stored.items() if (s, c.strategy) == (step, identity)]
            # Read again, since a checkpoint needs a version that is no older than itself.
            (entry,) = await experiments.read(self._database, ids=[entry.id])
            found += [(entry.experiment.view(step), data) for data in alike[:1]]
        return found

    def _teach(
        self, changes: list[Change], erased: list[bytes], plan: Plan, now: float
    ) -> tuple[dict[Seat, Checkpoint], dict[Seat, bytes]]:
        pupils = self._pupils
        for pupil in pupils.values():
            pupil.teach(changes, now)
            if erased:
                pupil.learner.forget(visit_keys(erased))
        latest = publish_all({seat: pupil.learner for seat, pupil in pupils.items()}, now)
        saved = {seat: pupil.checkpoint() for seat, pupil in pupils.items()}
        return saved, {
            seat: encode_policy(latest[seat], pupils[seat].identity, plan) for seat in pupils
        }
