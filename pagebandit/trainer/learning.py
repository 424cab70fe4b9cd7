"""The stage that feeds an experiment's learners, and stores what they have become."""

import asyncio
from itertools import product

from pagebandit.model.arrays import unpack
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.ids import visit_keys
from pagebandit.model.policy.policies import encode_policy
from pagebandit.model.policy.policy import Policy
from pagebandit.model.policy.probes import Plan
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import journal, leases, policies, queue
from pagebandit.store.learning.journal import JournalEntry
from pagebandit.store.learning.leases import Lease
from pagebandit.store.learning.policies import Checkpoint, Seat
from pagebandit.store.learning.queue import Stage
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import erasure
from pagebandit.trainer import left_out, pacing
from pagebandit.trainer.intake import Change, Intake, dated, take
from pagebandit.trainer.learner_runner import LearnerRunner, alters_label
from pagebandit.trainer.pacing import WriteBudget
from pagebandit.trainer.planning import Planning
from pagebandit.trainer.strategies import publish_all


class Learning:
    """An experiment's learners, as of the last commit. After any failure it must be thrown away."""

    def __init__(self, database: Database, lease: Lease) -> None:
        self.lease, self._database = lease, database
        self._runners: dict[Seat, LearnerRunner] = {}
        self._version, self._planning = 0, Planning(database, lease.experiment)
        self._checkpoints = WriteBudget(pacing.CHECKPOINTS)
        self._policies = WriteBudget(pacing.POLICIES, pacing.POLICIES_IN_A_ROW)
        self._unpublished = 0  # changes that were learned after the last policy

    @property
    def owes_policy(self) -> bool:
        """Whether a round should publish now, even if it has nothing to learn."""
        return self._unpublished > 0 and self._policies.allows()

    async def round(self, delay: float, published_for: int) -> Intake:
        """Learns from matured visits and changed labels, and publishes for the current version.

        What it has learned commits with the removal of the queue's rows: as a checkpoint when
        one is due, and otherwise as an entry in the journal.
        """
        database, id = self._database, self.lease.experiment
        intake = await take(database, id, Stage.LEARN, delay)
        experiment = intake.entry.experiment
        edited = experiment.version != published_for
        events = any(group.goals for group in experiment.definition.groups.values())
        changes = [change for change in intake.changes if alters_label(change, events)]
        # Erasing a visitor marks the experiment as edited, so other rounds are spared this query.
        erased = await erasure.to_unlearn(database, id) if edited else []
        saved: dict[Seat, Checkpoint] = {}
        published: dict[Seat, bytes] = {}
        if active := bool(changes or edited or self.owes_policy):
            if self._version != experiment.version:
                await self._seat_learners(intake.entry)
            now = await experiments.now(database)
            self._unpublished += len(changes)
            for budget in self._checkpoints, self._policies:
                budget.earn(len(changes))
            # In threads, so that leases are renewed and visits counted meanwhile.
            await asyncio.to_thread(_teach, self._runners, changes, erased, now)
            if edited or self.owes_policy:
                plan = await self._planning.current(experiment, self._unpublished, now)
                published = await asyncio.to_thread(self._publish, plan, now)
            if edited or self._checkpoints.allows():
                saved = await asyncio.to_thread(self._checkpoint)
        async with leases.leading(database, self.lease) as connection:
            await intake.commit(connection)
            imported = [visit for visit in intake.arrived if visit.group == IMPORTED]
            await left_out.store(
                connection, id, left_out.by_reason(imported, [], intake.exclusions)
            )
            if saved:
                await policies.save_checkpoints(connection, id, saved)
                await journal.clear(connection, id)
            elif active:
                taught = [(change.visit.id, change.before, change.after) for change in changes]
                await journal.append(connection, id, JournalEntry(now, taught, bool(published)))
            if active:
                trained = sum(change.before.visit is None for change in changes)
                losses = (runner.learner.loss for runner in self._runners.values())
                loss = next((loss for loss in losses if loss is not None), None)
                await policies.advance(connection, id, trained, loss, experiment.version)
            if published:
                await policies.publish(connection, id, published)
            if erased:
                await erasure.unlearned(connection, id, erased)
        return intake

    def _publish(self, plan: Plan, now: float) -> dict[Seat, bytes]:
        runners, latest = self._runners, _policies_of(self._runners, now)
        data = {seat: encode_policy(latest[seat], runners[seat].identity, plan) for seat in runners}
        self._policies.spend(sum(map(len, data.values())))
        self._unpublished = 0
        return data

    def _checkpoint(self) -> dict[Seat, Checkpoint]:
        saved = {seat: runner.checkpoint() for seat, runner in self._runners.items()}
        self._checkpoints.spend(sum(len(checkpoint.data) for checkpoint in saved.values()))
        return saved

    async def _seat_learners(self, entry: Entry) -> None:
        """Gives each group its learner: the one in memory, its checkpoint or a new one."""
        experiment, seated, restored = entry.experiment, {}, {}
        stored = await policies.checkpoints(self._database, entry.id)
        for step, group in product(range(experiment.step_count), experiment.groups[1:]):
            seat = step, group.name
            view = experiment.view(*seat)
            identity = view.options.identity
            # All in threads, since importing a strategy takes seconds, and an edit may refit.
            if (runner := self._runners.get(seat)) and runner.identity == identity:
                await asyncio.to_thread(runner.edit, view)
            elif seat in stored and stored[seat].strategy == identity:
                runner = await asyncio.to_thread(LearnerRunner.restore, view, seat, stored[seat])
                restored[seat] = runner
            else:
                runner = await asyncio.to_thread(LearnerRunner.new, view, seat)
                if found := await self._ancestors(entry, step, identity):
                    ancestors = [(old, unpack(data)) for old, data in found]
                    await asyncio.to_thread(runner.learner.inherit, ancestors)
            seated[seat] = runner
        self._runners, self._version = seated, experiment.version
        if restored:
            await self._redo_journal(restored)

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

    async def _redo_journal(self, restored: dict[Seat, LearnerRunner]) -> None:
        """Brings learners from their checkpoints to the last commit, without any erased visits."""
        database, id = self._database, self.lease.experiment
        entries = await journal.read(database, id)
        ids = {visit for entry in entries for visit, _, _ in entry.changes}
        visits = {visit.id: visit for visit in await queue.visits(database, id, ids)}
        for entry in entries:
            changes = [
                Change(dated(visits[visit], after), before, after)
                for visit, before, after in entry.changes
                if visit in visits
            ]
            await asyncio.to_thread(_teach, restored, changes, [], entry.now)
            # Publishing is when a fixed group takes its page from another group's policy.
            if entry.published and restored.keys() == self._runners.keys():
                await asyncio.to_thread(_policies_of, restored, entry.now)


def _teach(
    runners: dict[Seat, LearnerRunner], changes: list[Change], erased: list[bytes], now: float
) -> None:
    for runner in runners.values():
        runner.teach(changes, now)
        if erased:
            runner.learner.forget(visit_keys(erased))


def _policies_of(runners: dict[Seat, LearnerRunner], now: float) -> dict[Seat, Policy]:
    return publish_all({seat: runner.learner for seat, runner in runners.items()}, now)
