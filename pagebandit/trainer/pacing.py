"""Spreads a large write over the visits that it serves, so that a quiet site logs little."""

import time


class WriteBudget:
    """A token bucket in bytes, for something that is rewritten whole each time."""

    def __init__(self, per_change: float, per_second: float = 0, saved_writes: float = 1) -> None:
        """`saved_writes` is how many writes in a row a busy spell may have paid for."""
        self._per_change, self._per_second = per_change, per_second
        self._saved_writes, self._size = saved_writes, 0
        self._balance, self._since = 0.0, time.monotonic()

    def earn(self, changes: int) -> None:
        now = time.monotonic()
        self._balance += changes * self._per_change + (now - self._since) * self._per_second
        self._since = now

    def allows(self) -> bool:
        """Whether another write like the last has been paid for. The first one is free."""
        self.earn(0)
        return self._balance >= self._size

    def spend(self, size: int) -> None:
        self._size = size
        self._balance = min(max(self._balance - size, 0), (self._saved_writes - 1) * size)
