"""Removes what is left of deleted experiments."""

from collections.abc import Mapping

from pagebandit.store.experiments import deletion
from pagebandit.store.learning.leases import Lease
from pagebandit.store.postgres.database import Database

PAUSE_SECONDS = 60.0


async def run(database: Database, leases: Mapping[int, Lease]) -> None:
    await deletion.finish(database)
