"""Checkpoints, published policies, and the pointer to the policy that is served."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
Seat: TypeAlias = tuple[int, str]  # (step, group): within an experiment, the key of a learner


class Served(Struct, frozen=True):
    experiment: int
    step: int
    group: str
    version: int
    pinned: bool
    published: float
    data: bytes


class Kept(Struct, frozen=True):
    version: int
    published: float
    trained: int
    served: bool


class Checkpoint(Struct, frozen=True):
    strategy: str
    data: bytes


async def served(database: Database, experiments: Sequence[int]) -> list[Served]:
    return [Served(*row) for row in await database.fetch(SQL["served"], experiments)]


async def kept(source: Database | Connection, experiment: int) -> list[Kept]:
    """The policies that can be rolled back to, latest first."""
    return [Kept(*row) for row in await source.fetch(SQL["kept"], experiment)]


async def publish(connection: Connection, experiment: int, policies: Mapping[Seat, bytes]) -> None:
    version = await connection.fetchval(SQL["next_version"], experiment)
    for (step, group), data in policies.items():
        await connection.execute(SQL["publish"], experiment, step, group, version, data)
    await connection.execute(SQL["prune"], experiment)


async def pin(connection: Connection, experiment: int, version: int) -> bool:
    return bool(await connection.fetch(SQL["pin"], experiment, version))


async def unpin(connection: Connection, experiment: int) -> None:
    await connection.execute(SQL["unpin"], experiment)


async def checkpoints(database: Database, experiment: int) -> dict[Seat, Checkpoint]:
    rows = await database.fetch(SQL["checkpoints"], experiment)
    return {(step, group): Checkpoint(strategy, data) for step, group, strategy, data in rows}


async def save_checkpoints(
    connection: Connection, experiment: int, saved: Mapping[Seat, Checkpoint]
) -> None:
    await connection.execute(SQL["drop_checkpoints"], experiment, [group for _, group in saved])
    for (step, group), state in saved.items():
        await connection.execute(
            SQL["save_checkpoint"], experiment, step, group, state.strategy, state.data
        )


async def republish(database: Database, experiment: int) -> None:
    """Has the trainer publish again, although it has learned nothing new."""
    await database.fetch(SQL["republish"], experiment)


async def advance(
    connection: Connection, experiment: int, trained: int, loss: float | None, definition: int
) -> None:
    await connection.execute(SQL["advance"], experiment, trained, loss, definition)
