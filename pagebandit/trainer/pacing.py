"""Spreads each large write over the visits that it serves, so that a quiet site logs little.

Tallies, policies and checkpoints are rewritten whole, however little has changed. So each may be
written only at a pace in bytes. A faster pace keeps it fresher, and lengthens Postgres's log.
"""

import time
from typing import NamedTuple

from pagebandit.store.learning.queue import Stage


class Pace(NamedTuple):
    per_change: float  # bytes, for each visit that is taken in or corrected
    per_second: float  # so that the last visits' effect is never long in coming


TALLIES = {Stage.COUNT: Pace(1000, 4000), Stage.SETTLE: Pace(1000, 2000)}
# In seconds. Reports and guardrails wait for counting, while a settled visit is already a day old.
LONGEST_REST = {Stage.COUNT: 3.0, Stage.SETTLE: 30.0}
POLICIES, POLICIES_IN_A_ROW = Pace(2000, 2000), 3
# The journal holds what a checkpoint lacks, so nobody waits for one. A restart redoes that journal.
CHECKPOINTS = Pace(3000, 0)


def rest_after(stage: Stage, written: int, changes: int) -> float:
    """The seconds that a stage must wait, after a round that wrote so many bytes of tallies."""
    if not written:
        return 0.0
    per_change, per_second = TALLIES[stage]
    return min((written - changes * per_change) / per_second, LONGEST_REST[stage])


class WriteBudget:
    """A token bucket in bytes."""

    def __init__(self, pace: Pace, saved_writes: float = 1) -> None:
        """`saved_writes` is how many writes in a row a busy spell may have paid for."""
        self._pace, self._saved_writes, self._size = pace, saved_writes, 0
        self._balance, self._since = 0.0, time.monotonic()

    def earn(self, changes: int) -> None:
        now, (per_change, per_second) = time.monotonic(), self._pace
        self._balance += changes * per_change + (now - self._since) * per_second
        self._since = now

    def allows(self) -> bool:
        """Whether another write like the last has been paid for. The first one is free."""
        self.earn(0)
        return self._balance >= self._size

    def spend(self, size: int) -> None:
        self._size = size
        self._balance = min(max(self._balance - size, 0), (self._saved_writes - 1) * size)
