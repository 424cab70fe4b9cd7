"""Queues the weekly digests and the changes of advice. The service's workers send them."""

from collections.abc import Mapping

from pagebandit.store.learning.leases import Lease
from pagebandit.store.news import outbox, watch
from pagebandit.store.postgres.database import Database

PAUSE_SECONDS = 5.0


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    await outbox.expire(database)
    await watch.queue_changes(database, leases)
    await watch.queue_digests(database)
    return False
