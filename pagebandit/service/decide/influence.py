"""Bounds what one keyless client can teach an experiment.

Each source has an allowance of visits. Further ones are answered and counted, but marked, so that
neither the learners nor the statistics take them in. The mark is set before the outcome is known,
so an office that is over its allowance costs some data and favours no page.
"""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from ipaddress import ip_network

from pagebandit.model.stats.health import CROWD
from pagebandit.model.times import DAY
from pagebandit.service.counts import Counts
from pagebandit.store.traffic.visits import NewVisit

# Each made-up visit may convert, which weighs as much as twenty honest visits at a rate of 5%. So
# the allowance is small, and time alone does not renew it: it is a few visits,
ALLOWANCE = 3
SHARE_EVER = 0.0001  # and this share of all that others have sent;
SHARE_TODAY = 0.001  # but in one day at most this share of theirs, so that it cannot be saved up.
# Offices and carriers pass that every day. A flood, for the alert, is what passes this in a day.
FLOOD, FLOOD_SHARE = 20, 0.05
# So is it when the visits that other sources lose pass this share of those that count, as they do
# behind a CDN that was not declared.
CROWD_SHARE = 0.5
# 4,096 IPv4 addresses share each number, so a source cannot be turned back into an address.
SOURCES = 2**20
MOST_SOURCES = 20_000  # kept in memory; a count is then short by at most half of `SHARE_EVER`
SITE_PREFIX = 48  # of IPv6 addresses, one customer may be given this many
# A private address may be a developer's or an undeclared proxy's, which is all the traffic there
# is. It raises the alert too, but is bounded only after this many visits from elsewhere.
PRIVATE_UNTIL = 20


@lru_cache(4096)
def source_of(secret: bytes, network: str) -> int:
    """A number above zero for a caller's network; above `SOURCES` if that is a private one."""
    try:
        parsed = ip_network(network)
    except ValueError:
        private = True
    else:
        private = not parsed.is_global
        network = str(parsed.supernet(new_prefix=SITE_PREFIX)) if parsed.version == 6 else network
    number = int.from_bytes(blake2b(network.encode(), digest_size=4, key=secret).digest())
    return 1 + number % SOURCES + SOURCES * private


class Quota:
    """Each source may have a fixed number of visits, and a share of the others'."""

    def __init__(self, fixed: int, share: float) -> None:
        self._fixed, self._share, self.total = fixed, share, 0
        self._visits: dict[int, int] = {}

    def others(self, source: int) -> int:
        return self.total - self._visits.get(source, 0)

    def spent(self, source: int) -> bool:
        own = self._visits.get(source, 0)
        return own >= self._fixed + self._share * (self.total - own)

    def count(self, source: int, step: int) -> None:
        self.total += step
        self._visits[source] = self._visits.get(source, 0) + step
        if len(self._visits) > MOST_SOURCES:  # Misra and Gries's summary of the frequent ones
            self._visits = {source: n - 1 for source, n in self._visits.items() if n > 1}


class Influence:
    """One experiment's, as one worker has seen it since it started."""

    def __init__(self, experiment: int, floods: Counts[tuple[int, int]]) -> None:
        self._experiment, self._floods = experiment, floods
        self._ever = Quota(ALLOWANCE, SHARE_EVER)
        self._begin(0)

    def _begin(self, day: int) -> None:
        self._day, self._today = day, Quota(ALLOWANCE, SHARE_TODAY)
        self._sent = Quota(FLOOD, FLOOD_SHARE)  # unlike the others, it counts marked visits too
        self._crowd = 0  # marked visits of sources that were not flooding

    def mark(self, visits: Sequence[NewVisit], now: float) -> None:
        """Negates the source of each visit that is over its allowance."""
        if (day := int(now // DAY)) != self._day:
            self._begin(day)
        for visit in self._keyless(visits, 1):
            source = visit.source or 0
            bounded = source <= SOURCES or self._ever.others(source) >= PRIVATE_UNTIL
            if bounded and (self._ever.spent(source) or self._today.spent(source)):
                source = visit.source = -source
            self._warn(source, 1)
            self._count(source, 1)

    def unmark(self, visits: Sequence[NewVisit]) -> None:
        """Takes back visits that were not stored after all, as for a visitor who returned."""
        for visit in self._keyless(visits, -1):
            self._count(source := visit.source or 0, -1)
            self._warn(source, -1)

    def _keyless(self, visits: Sequence[NewVisit], step: int) -> list[NewVisit]:
        """The visits that have a source. The rest are only counted."""
        keyless = [visit for visit in visits if visit.source]
        for quota in (self._ever, self._today, self._sent):
            quota.total += step * (len(visits) - len(keyless))
        return keyless

    def _warn(self, source: int, step: int) -> None:
        if self._sent.spent(abs(source)):
            self._floods.add((self._experiment, abs(source)), step)
        elif source < 0:
            if self._crowd + min(step, 0) >= FLOOD + CROWD_SHARE * self._today.total:
                self._floods.add((self._experiment, CROWD), step)
            self._crowd += step

    def _count(self, source: int, step: int) -> None:
        self._sent.count(abs(source), step)
        if source > 0:
            self._ever.count(source, step)
            self._today.count(source, step)
