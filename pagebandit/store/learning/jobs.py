"""Analyses as jobs: anyone may ask for one, and the experiment's trainer computes it."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from pagebandit.model.explain.insights import Analysis, Insights
from pagebandit.store.learning import leases
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


class Job(Struct, frozen=True):
    experiment: int
    step: int
    attempt: int = 1


async def request(database: Database, experiment: int, step: int = 0, max_age: float = 0) -> None:
    """Asks for an analysis, unless one is under way or ended within `max_age` seconds."""
    await database.fetch(SQL["request"], experiment, step, max_age)


async def latest(database: Database, experiment: int, step: int = 0) -> Analysis:
    alive = await leases.trainers_alive(database) > 0
    for state, computed, error, result in await database.fetch(SQL["latest"], experiment, step):
        insights = msgspec.json.decode(result, type=Insights) if result else None
        stalled = state == "running" and not alive
        return Analysis("waiting" if stalled else state, alive, computed, error, insights)
    return Analysis("none", alive)


async def begin(database: Database, experiments: Iterable[int]) -> Job | None:
    rows = await database.fetch(SQL["begin"], list(experiments))
    return Job(*rows[0]) if rows else None


async def finish(database: Database, job: Job, result: bytes) -> None:
    """`result` is `Insights` as JSON."""
    await database.fetch(SQL["finish"], job.experiment, job.step, result, None)


async def fail(database: Database, job: Job, error: str) -> None:
    await database.fetch(SQL["finish"], job.experiment, job.step, None, error)
