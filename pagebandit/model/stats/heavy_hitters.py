"""Heavy hitters: finds the values that become common after the first few have been given tallies.

Anyone can make up an event's name or a context value, so only some are tallied. The others are
counted in bounded memory, as in Manku and Motwani's lossy counting (2002), and one gets a place
once it is far commoner than the last of the leaders. Each such place raises the bar for the next,
so the number of places grows no faster than the logarithm of the traffic.
"""

from collections import Counter
from collections.abc import Iterable

# A value must be this many times as common as the last leader. A lower factor gives more places,
# each of which costs the trainer time.
LEAD = 2
MOST_COUNTED = 2000


class HeavyHitters:
    """The untallied values of one field, or the untallied names of events."""

    def __init__(self, places: int) -> None:
        self._places, self._counts = places, Counter[str]()
        # The leaders only grow, so the bar as it was last worked out is a lower bound.
        self._bar: float = LEAD

    def add(self, keys: Iterable[str]) -> bool:
        """Counts these, and says whether any may have earned a place."""
        self._counts.update(keys)
        if len(self._counts) > MOST_COUNTED:
            self._counts = Counter(dict(self._counts.most_common(MOST_COUNTED // 2)))
        return max(self._counts.values(), default=0) >= self._bar

    def winners(self, tallied: Iterable[float]) -> list[str]:
        """Takes out those that have earned a place, given the sizes of all that have one."""
        sizes, found = list(tallied), []
        for key, count in self._counts.most_common():
            last = min(sorted(sizes, reverse=True)[: self._places], default=0)
            self._bar = LEAD * max(1, last)
            if count < self._bar:
                break
            found.append(key)
            sizes.append(self._counts.pop(key))
        return found
