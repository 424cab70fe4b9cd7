"""Time effects: offsets to the log-odds that all pages share.

Time is cut into *stretches*, usually days. Each has a random effect, its *level*, whose variance is
learned. A slow day is therefore not blamed on the variants shown that day, and where the days are
alike, variants are still compared across them. A *jump*, such as a broken tag, moves the level by
any amount from one moment on.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array

DAY = 24 * 3600.0
# A stretch ends with the first day that takes it past `FEWEST` conversions, or as soon as it has
# `MOST`. Shorter stretches follow the level more closely, but leave fewer visits to compare in
# each.
FEWEST, MOST = 30, 800
# Each stretch and jump adds a weight to the posterior. Beyond these limits, old stretches are
# merged and old jumps are dropped.
MOST_STRETCHES, MOST_JUMPS = 48, 12


class Levels(Struct, frozen=True):
    """The times of the stretches and jumps. In the posterior, the jumps' weights come first."""

    cuts: tuple[float, ...] = ()  # when each stretch but the first began
    jumps: tuple[float, ...] = ()

    @property
    def stretches(self) -> int:
        return len(self.cuts) + 1

    def periods(self, seen: Array) -> tuple[Array, Array]:
        """Returns each visit's period, and a (periods, weights) matrix of zeros and ones.

        A period is a time in which no stretch or jump begins, so its level is constant.
        """
        starts = np.array([-np.inf, *sorted({*self.cuts, *self.jumps})])
        stretches = np.eye(self.stretches)[np.searchsorted(self.cuts, starts, "right")]
        design = np.concatenate([starts[:, None] >= self.jumps, stretches], axis=1)
        return starts.searchsorted(seen, "right") - 1, design.astype(np.float32)

    def following(self, seen: Array, last_seen: float, conversions: float) -> "Levels":
        """Begins a stretch for these visits if the open one, with its `conversions`, is over."""
        begins = max(float(seen.min()), np.nextafter(last_seen, np.inf))
        if conversions < MOST:
            begins = max(begins, (last_seen // DAY + 1) * DAY)
        if conversions < FEWEST or begins > seen.max():
            return self
        return Levels((*self.cuts, float(begins)), self.jumps)

    def with_jump(self, at: float) -> "Levels":
        return Levels(self.cuts, (*self.jumps, at)[-MOST_JUMPS:])

    def since(self, era: float) -> "Levels":
        """Keeps what matters to visits from `era` on, merging old stretches if there are many."""
        cuts = [cut for cut in self.cuts if cut > era]
        if len(cuts) >= MOST_STRETCHES:
            del cuts[: len(cuts) // 2 : 2]
        return Levels(tuple(cuts), tuple(jump for jump in self.jumps if jump > era))
