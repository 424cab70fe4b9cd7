"""Counts by UTC day, group and variant. The trainer keeps them; reports never scan visits."""

from collections.abc import Sequence

from msgspec.structs import astuple

from pagebandit.model.report import Tally
from pagebandit.store import queries
from pagebandit.store.database import Connection, Database
from pagebandit.store.queue import Stage

SQL = queries.load("tallies")


async def add(connection: Connection, experiment: int, stage: Stage, rows: Sequence[Tally]) -> None:
    if rows:
        await connection.execute(
            SQL["add"], experiment, stage, *zip(*map(astuple, rows), strict=True)
        )


async def read(database: Database, experiment: int, stage: Stage) -> list[Tally]:
    return [Tally(*row) for row in await database.fetch(SQL["read"], experiment, stage)]
