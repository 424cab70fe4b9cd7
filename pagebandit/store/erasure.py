"""Removes one visitor from Postgres. Totals, which name nobody, stay as they are."""

from collections.abc import Sequence

from msgspec import Struct

from pagebandit.model.ids import visitor_hash
from pagebandit.store import leases, queries
from pagebandit.store.database import Connection, Database
from pagebandit.store.schema import installation_secret

SQL = queries.load("erasure")


class Erased(Struct, frozen=True):
    visits: int
    traces: list[bytes]  # their hashes and visit ids, by which a spool knows them


async def forget(database: Database, visitor: str) -> Erased:
    """`visitor` is an id that was given to `decide` or to `identify`."""
    hashed = visitor_hash(await installation_secret(database), visitor)
    async with database.transaction() as connection:
        for (experiment,) in await connection.fetch(SQL["experiments"], hashed):
            await leases.revoke(connection, experiment)  # a round in progress may have read them
        ((count, visitors, ids),) = await connection.fetch(SQL["forget"], hashed)
    return Erased(count, visitors + ids)


async def forgotten(database: Database, visitors: Sequence[bytes]) -> dict[bytes, float]:
    """When each of these visitors was erased, for those who lately were."""
    return {row[0]: row[1] for row in await database.fetch(SQL["forgotten"], visitors)}


async def to_unlearn(database: Database, experiment: int) -> list[bytes]:
    return [row[0] for row in await database.fetch(SQL["to_unlearn"], experiment)]


async def unlearned(connection: Connection, experiment: int, visits: Sequence[bytes]) -> None:
    await connection.execute(SQL["unlearned"], experiment, visits)
