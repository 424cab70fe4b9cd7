"""Limits how fast one network may call without a key."""

import time

BURST_SECONDS = 5.0  # a caller may spend this much of its allowance at once
MOST_NETWORKS = 100_000


class RateLimit:
    """The generic cell rate algorithm: one time per network, at which its debt is paid off."""

    def __init__(self, per_second: float) -> None:
        self._cost = 1 / per_second
        self._burst = max(BURST_SECONDS, self._cost)
        self._paid_off: dict[str, float] = {}

    def allows(self, network: str) -> bool:
        now = time.monotonic()
        paid_off = max(now, self._paid_off.get(network, now)) + self._cost
        if paid_off - now > self._burst * (1 + 1e-9):
            return False
        if len(self._paid_off) >= MOST_NETWORKS:
            debts = sorted(self._paid_off.items(), key=lambda item: item[1])
            self._paid_off = dict(debts[MOST_NETWORKS // 2 :])
        self._paid_off[network] = paid_off
        return True
