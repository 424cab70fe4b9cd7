"""Drops what is past its time."""

from collections.abc import Mapping

from pagebandit.store import retention
from pagebandit.store.database import Database
from pagebandit.store.leases import Lease

PAUSE_SECONDS = 3600.0


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    return await retention.sweep(database)
