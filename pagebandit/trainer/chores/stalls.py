"""Frees the locks of a frozen process, which would keep every trainer from its experiments."""

import logging
from collections.abc import Mapping

from pagebandit.store.learning.leases import Lease
from pagebandit.store.postgres import stalls
from pagebandit.store.postgres.database import Database

log = logging.getLogger(__name__)

PAUSE_SECONDS = 2.0


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    if ended := await stalls.end(database):
        log.warning("another process stalled while it held locks; closed connections: %d", ended)
    return False
