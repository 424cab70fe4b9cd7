"""Limits how fast one network may call without a key."""

import time

BURST_SECONDS = 5.0  # a caller may spend this much of its allowance at once
MOST_NETWORKS = 100_000


class RateLimit:
    """The generic cell rate algorithm (GCRA).

    Each call puts its network into debt by a fixed time, and the debt shrinks as time passes. So
    all that must be kept of a network is the moment at which its debt will be paid off.
    """

    def __init__(self, per_second: float) -> None:
        self._cost = 1 / per_second
        self._burst = max(BURST_SECONDS, self._cost)
        self._paid_off: dict[str, float] = {}

    def allows(self, network: str) -> bool:
        now = time.monotonic()
        paid_off = max(now, self._paid_off.get(network, now)) + self._cost
        # The margin keeps rounding from refusing the last call of a full burst.
        if paid_off - now > self._burst * (1 + 1e-9):
            return False
        if len(self._paid_off) >= MOST_NETWORKS:
            # To bound the memory, the half of the networks that owe least are forgotten.
            debts = sorted(self._paid_off.items(), key=lambda item: item[1])
            self._paid_off = dict(debts[MOST_NETWORKS // 2 :])
        self._paid_off[network] = paid_off
        return True
