"""Bounds what one keyless client can teach an experiment.

Each source has a daily allowance of visits. Further ones are answered and counted, but marked, so
that neither the learners nor the statistics take them in. The mark is set before the outcome is
known, so an office that is over its allowance costs a little data and biases nothing.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from ipaddress import ip_network

from pagebandit.model.times import DAY
from pagebandit.store import floods
from pagebandit.store.database import Database, Unavailable
from pagebandit.store.visits import NewVisit

# Few addresses bring a page more new visitors than this, and each made-up one may convert.
ALLOWANCE = 3  # visits a day, per source and worker,
SHARE = 0.001  # and this share of the others' visits
# 4,096 IPv4 addresses share each number, so a source cannot be turned back into an address.
SOURCES = 2**20
# A private address may be a developer's or an undeclared proxy's, which is all the traffic there
# is. It raises the alert too, but is bounded only after this many visits from elsewhere.
PRIVATE_UNTIL = 20


@lru_cache(4096)
def source_of(secret: bytes, network: str) -> int:
    """A number above zero for a caller's network; above `SOURCES` if that is a private one."""
    number = int.from_bytes(blake2b(network.encode(), digest_size=4, key=secret).digest())
    try:
        private = not ip_network(network).is_global
    except ValueError:
        private = True
    return 1 + number % SOURCES + SOURCES * private


class Influence:
    """One experiment's, as one worker has seen it."""

    def __init__(self) -> None:
        self._day, self._today, self._ever = 0, 0, 0
        self._visits: Counter[int] = Counter()  # today's, within the allowance
        self._private: Counter[int] = Counter()  # ever
        self.excess: Counter[int] = Counter()  # beyond the allowance, and not yet reported

    def mark(self, visits: Iterable[NewVisit], now: float) -> None:
        """Negates the source of each visit that is over its allowance."""
        if (day := int(now // DAY)) != self._day:
            self._day, self._today, self._visits = day, 0, Counter()
        for visit in visits:
            if (source := visit.source) and self._exhausted(source):
                self.excess[source] += 1
                if source <= SOURCES or self._ever - self._private[source] >= PRIVATE_UNTIL:
                    visit.source = -source
                    continue
            self._count(source, 1)

    def unmark(self, visits: Iterable[NewVisit]) -> None:
        """Takes back visits that were not stored after all, as for a visitor who returned."""
        for visit in visits:
            if (source := abs(visit.source or 0)) in self.excess:
                self.excess[source] -= 1
            if (visit.source or 0) >= 0:
                self._count(visit.source, -1)

    def _exhausted(self, source: int) -> bool:
        own = self._visits[source]
        return own >= ALLOWANCE + SHARE * (self._today - own)

    def _count(self, source: int | None, step: int) -> None:
        self._today += step
        self._ever += step
        if source:
            self._visits[source] += step
            if source > SOURCES:
                self._private[source] += step


async def report_floods(database: Database, influences: Mapping[int, Influence]) -> None:
    """Stores what each experiment has seen beyond the allowances, once a second."""
    while True:
        await asyncio.sleep(1)
        counts: dict[tuple[int, int], int] = {}
        for id, influence in influences.items():
            counts |= {(id, source): n for source, n in influence.excess.items() if n > 0}
            influence.excess.clear()
        if counts:
            with suppress(Unavailable):
                await floods.add(database, counts)
