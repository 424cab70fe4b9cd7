"""The trainer: holds leases, and gives each experiment with work to do a round in turn."""

import asyncio
import logging
import signal
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from types import ModuleType

from pagebandit.discovery import import_all
from pagebandit.model.arrays import Damaged, unpack
from pagebandit.model.formatting import count_text
from pagebandit.model.times import parse_duration
from pagebandit.rationed_log import RationedLog
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import leases, policies, queue, retraining
from pagebandit.store.learning.leases import Lease, LeaseLost
from pagebandit.store.learning.queue import Stage
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.postgres.schema import migrate
from pagebandit.trainer import chores, metrics, pacing
from pagebandit.trainer.counting import count
from pagebandit.trainer.intake import Intake
from pagebandit.trainer.learning import Learning

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RETRY_SECONDS = 5.0  # after a round that failed for no known reason
BACKLOG_SECONDS = 5.0  # between the log's lines on the progress through a backlog
# Unless it has a backlog, an experiment rests this many times as long as its round took.
REST = 2.0
MOST_LOADED = 200  # experiments whose learners stay in memory; the rest wait in their checkpoints
CHORES = import_all(chores)


class Trainer:
    def __init__(self, database: Database) -> None:
        self._database, self._id = database, uuid.uuid4()
        self._leases: dict[int, Lease] = {}
        self._learning: dict[int, Learning] = {}  # the least recently used first
        self._resting: dict[tuple[int, Stage], float] = {}
        self._entries: dict[int, Entry] = {}
        self._warn = RationedLog(log.warning)  # of an outage, which each loop meets on its own
        self._tell = {stage: RationedLog(log.info, BACKLOG_SECONDS) for stage in Stage}

    async def renew(self) -> None:
        held = await leases.renew(self._database, self._id)
        revisions = await experiments.revisions(self._database)  # deleted ones are not among them
        self._leases = {id: lease for id, lease in held.items() if id in revisions}
        stale = [
            id
            for id in self._leases
            if id not in self._entries or self._entries[id].revision != revisions[id]
        ]
        entries = self._entries | {
            e.id: e for e in await experiments.read(self._database, ids=stale)
        }
        self._entries = {id: entries[id] for id in self._leases if id in entries}

    async def work(self, stage: Stage) -> bool:
        """One round for each experiment that has work in this stage. True if more is waiting."""
        entries = self._entries
        progress = await queue.progress(self._database, entries)
        entries = {id: entry for id, entry in entries.items() if id in progress}  # or deleted
        waits = {id: _wait(e, stage, progress[id].outcome_window) for id, e in entries.items()}
        others = [id for id, entry in entries.items() if self._owed(entry, stage, progress[id])]
        backlog = False
        for id in dict.fromkeys([*await queue.due(self._database, stage, waits), *others]):
            started, lease = time.monotonic(), self._leases.get(id)
            if lease is None or started < self._resting.get((id, stage), 0):
                continue
            try:
                intake, written = await self._round(lease, stage, progress[id], waits[id])
            except LeaseLost:
                continue
            except Unavailable:
                raise
            except Exception:
                if id not in self._leases:  # as when it was deleted during the round
                    continue
                log.exception("%s: a round failed, and will be redone", entries[id].experiment.name)
                metrics.ERRORS.labels(stage.name.lower()).inc()
                self._resting[id, stage] = time.monotonic() + RETRY_SECONDS
                continue
            took = time.monotonic() - started
            metrics.ROUND_VISITS.labels(stage.name.lower()).observe(len(intake.changes))
            metrics.ROUND_SECONDS.labels(stage.name.lower()).observe(took)
            paced = pacing.rest_after(stage, written, len(intake.changes))
            rest = 0.0 if intake.full else max(paced, min(REST * took, RETRY_SECONDS))
            self._resting[id, stage] = time.monotonic() + rest
            backlog |= intake.full
            if intake.full and stage != Stage.SETTLE and self._tell[stage].due:
                left = count_text(await queue.backlog(self._database, id, stage), "visit")
                name, verb = entries[id].experiment.name, stage.name.lower()
                self._tell[stage]("%s: %s left to %s", name, left, verb)
        return backlog

    def _owed(self, entry: Entry, stage: Stage, progress: queue.Progress) -> bool:
        """Whether a stage has work that no row of the queue stands for."""
        if stage != Stage.LEARN:
            return stage == Stage.COUNT and progress.recount
        learning = self._learning.get(entry.id)
        edited = progress.definition != entry.experiment.version
        return edited or bool(learning and learning.owes_policy)

    async def _round(
        self, lease: Lease, stage: Stage, progress: queue.Progress, wait: float
    ) -> tuple[Intake, int]:
        """What the round took in, and the bytes of tallies that it wrote."""
        id = lease.experiment
        if progress.recount:
            if stage == Stage.COUNT:
                async with leases.leading(self._database, lease) as connection:
                    await retraining.recount(connection, id)
                log.info("%s: recounting after the upgrade", self._entries[id].experiment.name)
            raise LeaseLost
        if stage != Stage.LEARN:
            return await count(self._database, lease, stage, wait)
        learning = self._learning.pop(id, None)
        if learning is None or learning.lease != lease:
            learning = Learning(self._database, lease)
        try:
            intake = await learning.round(wait, progress.definition)
        except Damaged:
            await self._relearn(self._entries[id])
            raise LeaseLost from None  # Retraining has revoked the lease.
        # It is put back only now, since a round that failed leaves it ahead of what is stored.
        self._learning[id] = learning
        if len(self._learning) > MOST_LOADED:
            del self._learning[next(iter(self._learning))]
        return intake, 0

    async def _relearn(self, entry: Entry) -> None:
        """Replaces the damaged checkpoint, which may be that of an experiment it starts from."""
        for suspect in [entry, *await experiments.ancestors(self._database, entry)]:
            try:
                for stored in (await policies.checkpoints(self._database, suspect.id)).values():
                    unpack(stored.data)
            except Damaged:
                log.error("%s: its checkpoint is damaged; retraining", suspect.experiment.name)
                metrics.ERRORS.labels("learn").inc()
                async with self._database.transaction() as connection:
                    await retraining.relearn(connection, suspect.id, "damaged checkpoint")

    async def _chore(self, chore: ModuleType) -> bool:
        try:
            return bool(await chore.run(self._database, self._leases))
        except Unavailable:
            raise
        except Exception:
            log.exception("%s failed, and will be redone", chore.__name__)
            metrics.ERRORS.labels("chore").inc()
            return False

    async def _repeat(self, step: Callable[[], Awaitable[bool | None]], pause: float) -> None:
        """Repeats a step: at once if it says that there is more to do, and through any outage."""
        while True:
            try:
                more = await step()
            except Unavailable as error:
                self._warn("Postgres is away (%s); the trainer will keep trying", error)
                more = False
            await asyncio.sleep(0 if more else pause)

    async def run(self) -> None:
        """Runs until cancelled. The loops are apart so that slow learning delays no report."""
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._repeat(self.renew, leases.LEASE_SECONDS / 8))
                for stage in Stage:
                    loops.create_task(self._repeat(partial(self.work, stage), POLL_SECONDS))
                for chore in CHORES:
                    loops.create_task(
                        self._repeat(partial(self._chore, chore), chore.PAUSE_SECONDS)
                    )
        finally:
            with suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(leases.leave(self._database, self._id), 1)


def _wait(entry: Entry, stage: Stage, usual_window: float) -> float:
    """The age at which a visit is due in a stage."""
    window = entry.experiment.definition.outcome_window
    return (0.0, entry.experiment.delay, parse_duration(window) if window else usual_window)[stage]


async def train(database_url: str) -> None:
    """The daemon, until SIGTERM or SIGINT."""
    # Each loop has a connection, so that those that wait for a lock keep none from the one that
    # frees it. Setting a source aside reads through a second while it holds a lock.
    database = Database(database_url, connections=2 + len(Stage) + len(CHORES), timeout=60)

    async def start() -> None:
        while True:
            with suppress(Unavailable):
                await migrate(database)
                break
            await asyncio.sleep(1)
        log.info("the trainer is running")
        await Trainer(database).run()

    running = asyncio.create_task(start())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await running
    finally:
        await database.close()
