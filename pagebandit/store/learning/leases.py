"""Which trainer leads each experiment. The others stand by, and all share the work evenly."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID

from msgspec import Struct

from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
# A dead trainer's experiments wait this long for another. Two trainers can never both write,
# whatever this is, since each write checks the lease's epoch.
LEASE_SECONDS = 4.0


class Lease(Struct, frozen=True):
    experiment: int
    epoch: int


class LeaseLost(Exception):
    """Whatever was read or learned under the lease is out of date."""


async def renew(database: Database, trainer: UUID) -> dict[int, Lease]:
    """Takes or gives up leases until this trainer has its share, and returns them."""
    share = await database.value(SQL["heartbeat"], trainer, LEASE_SECONDS)
    held = await database.fetch(SQL["held"], trainer)
    if len(held) < share:
        held += await database.fetch(SQL["take"], trainer, share - len(held))
    elif len(held) > share:
        await database.fetch(SQL["give_up"], trainer, [row[0] for row in held[share:]])
    return {row[0]: Lease(*row) for row in held[:share]}


async def leave(database: Database, trainer: UUID) -> None:
    await database.fetch(SQL["leave"], trainer)


async def trainers_alive(database: Database) -> int:
    return int(await database.value(SQL["alive"]))


@asynccontextmanager
async def leading(database: Database, lease: Lease) -> AsyncIterator[Connection]:
    """A transaction that commits only if the lease has been held ever since it was taken."""
    async with database.transaction() as connection:
        if not await connection.fetchval(SQL["check"], lease.experiment, lease.epoch):
            raise LeaseLost
        yield connection


async def revoke(connection: Connection, experiment: int) -> None:
    """Voids the leader's work in progress, and holds it off until this transaction ends."""
    await connection.execute(SQL["revoke"], experiment)
