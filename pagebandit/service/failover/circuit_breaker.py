"""A circuit breaker: it knows whether Postgres is away, and leads to the spool meanwhile."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import ParamSpec, TypeVar

from pagebandit.rationed_log import RationedLog
from pagebandit.store.postgres.database import Unavailable
from pagebandit.store.traffic.orders import Busy
from pagebandit.store.traffic.spool import Spool, SpooledEvent, SpooledVisit

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

# A Postgres whose disk is full answers every read, so it seems to be back until the next write.
# An outage that begins this soon after the last one is therefore held for at least this long.
RELAPSE_SECONDS = 3.0


class CircuitBreaker:
    """Once a statement has failed, no request waits for Postgres until the drain ends it."""

    def __init__(self, spool: Spool | None) -> None:
        """A command has no spool, so what Postgres cannot take is simply refused."""
        self._spool, self.away = spool, False
        # SQLite waits for its own lock by sleeping, so a worker's calls queue here instead.
        self._turn = asyncio.Lock()
        self._ended = self._held_until = -math.inf
        self._warn = RationedLog(log.warning)

    @property
    def spool(self) -> Spool:
        if self._spool is None:
            raise Unavailable("it is not answering")
        return self._spool

    @property
    def relapsed(self) -> bool:
        return time.monotonic() < self._held_until

    async def add_visits(self, visits: Sequence[SpooledVisit]) -> list[SpooledVisit]:
        return await self.locally(self.spool.add_visits, visits)

    async def add_events(self, events: Sequence[SpooledEvent]) -> None:
        await self.locally(self.spool.add_events, events)

    def check(self) -> None:
        if self.away:
            raise Unavailable("it has not come back yet")

    async def attempt(self, work: Callable[P, Awaitable[T]], *a: P.args, **k: P.kwargs) -> T:
        """Does something in Postgres, or raises `Unavailable`: at once, during an outage."""
        self.check()
        try:
            return await work(*a, **k)
        except Busy:  # It is a kind of `Unavailable`, but no reason to leave Postgres.
            raise
        except Unavailable as error:
            self.begin(error)
            raise

    async def locally(self, work: Callable[P, T], *a: P.args, **k: P.kwargs) -> T:
        """Calls one of the spool's methods."""
        async with self._turn:
            try:
                return await asyncio.to_thread(work, *a, **k)
            except Unavailable as error:
                self._warn("%s", error)
                raise

    def begin(self, cause: Unavailable) -> None:
        if self._spool and not self.away:
            log.warning("Postgres is away (%s); using the spool", cause)
            self.away, now = True, time.monotonic()
            if now - self._ended < RELAPSE_SECONDS:
                self._held_until = now + RELAPSE_SECONDS

    def end(self) -> None:
        if self.away:
            log.info("Postgres is back")
            self._ended = time.monotonic()
        self.away = False
