"""The level of the conversion rate over time: offsets that all pages share.

Time is cut into *stretches*, usually days, whose levels scatter by a spread that is learned. So a
slow day teaches nothing false, and where the days are alike, variants are compared across them.
A *jump*, such as a broken tag, moves the level from one moment on, by any amount.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array

DAY = 24 * 3600.0
# In conversions: a stretch ends with the first day that takes it past the fewest, or else at the
# most. Shorter stretches follow the level more closely, and leave fewer visits to compare in each.
FEWEST, MOST = 30, 800
# Each is a weight of the posterior. Beyond these, old stretches merge and old jumps are dropped.
MOST_STRETCHES, MOST_JUMPS = 48, 12


class Levels(Struct, frozen=True):
    """Its weights are the jumps', then the stretches'."""

    cuts: tuple[float, ...] = ()  # when each stretch but the first began
    jumps: tuple[float, ...] = ()

    @property
    def stretches(self) -> int:
        return len(self.cuts) + 1

    def periods(self, seen: Array) -> tuple[Array, Array]:
        """Each visit's period, in which the level is constant; and (periods, weights) of 0 or 1."""
        starts = np.array([-np.inf, *sorted({*self.cuts, *self.jumps})])
        stretches = np.eye(self.stretches)[np.searchsorted(self.cuts, starts, "right")]
        design = np.concatenate([starts[:, None] >= self.jumps, stretches], axis=1)
        return starts.searchsorted(seen, "right") - 1, design.astype(np.float32)

    def following(self, seen: Array, last_seen: float, conversions: float) -> "Levels":
        """With a new stretch for these visits, if the open one, with its `conversions`, is over."""
        begins = max(float(seen.min()), np.nextafter(last_seen, np.inf))
        if conversions < MOST:
            begins = max(begins, (last_seen // DAY + 1) * DAY)
        if conversions < FEWEST or begins > seen.max():
            return self
        return Levels((*self.cuts, float(begins)), self.jumps)

    def with_jump(self, at: float) -> "Levels":
        return Levels(self.cuts, (*self.jumps, at)[-MOST_JUMPS:])

    def since(self, era: float) -> "Levels":
        """Those that matter to visits from `era` on, and not too many."""
        cuts = [cut for cut in self.cuts if cut > era]
        if len(cuts) >= MOST_STRETCHES:
            del cuts[: len(cuts) // 2 : 2]
        return Levels(tuple(cuts), tuple(jump for jump in self.jumps if jump > era))
