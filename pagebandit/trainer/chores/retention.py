"""Drops what is past its time."""

from collections.abc import Mapping

from pagebandit.store.learning.leases import Lease
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import retention

PAUSE_SECONDS = 3600.0


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    return await retention.sweep(database)
