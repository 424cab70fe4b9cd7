"""Removes one visitor from Postgres. Totals, which name nobody, stay as they are."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.ids import visitor_hash
from pagebandit.model.stats import lift
from pagebandit.model.stats.segments import value_key
from pagebandit.model.stats.tally import VISITORS
from pagebandit.model.stats.tallying import ALL_TIME, Part, Place
from pagebandit.store.learning import leases, tallies
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database
from pagebandit.store.postgres.schema import installation_secret

SQL = queries.load(__name__)


class Erased(Struct, frozen=True):
    visits: int
    traces: list[bytes]  # their hashes and visit ids, by which a spool knows them


async def forget(database: Database, visitor: str, site: str | None = None) -> Erased:
    """`visitor` is an id that was given to `decide` or to `identify`, on `site` or on any."""
    hashed = visitor_hash(await installation_secret(database), visitor)
    async with database.transaction() as connection:
        for (experiment,) in await connection.fetch(SQL["experiments"], hashed):
            await leases.revoke(connection, experiment)  # a round in progress may have read them
        ((experiments, contexts, traces),) = await connection.fetch(SQL["forget"], hashed, site)
        for experiment, context in zip(experiments, contexts, strict=True):
            if values := msgspec.json.decode(context):
                await _drop_own_segments(connection, experiment, values)
    return Erased(len(experiments), traces)


async def _drop_own_segments(connection: Connection, experiment: int, context: Context) -> None:
    """A context value that only this visitor had would live on as the name of a segment."""
    places = [Place(Part.TRAFFIC, value_key(*field), ALL_TIME) for field in enumerate(context)]
    for place, tally in (await tallies.at(connection, experiment, places)).items():
        if sum(sums[VISITORS] for sums in lift.arms(tally).values()) <= 1:
            await connection.execute(SQL["drop_segment"], experiment, place.segment)


async def forgotten(database: Database, visitors: Sequence[bytes]) -> dict[bytes, float]:
    """When each of these visitors was erased, for those who lately were."""
    return {row[0]: row[1] for row in await database.fetch(SQL["forgotten"], visitors)}


async def to_unlearn(database: Database, experiment: int) -> list[bytes]:
    return [row[0] for row in await database.fetch(SQL["to_unlearn"], experiment)]


async def unlearned(connection: Connection, experiment: int, visits: Sequence[bytes]) -> None:
    await connection.execute(SQL["unlearned"], experiment, visits)
