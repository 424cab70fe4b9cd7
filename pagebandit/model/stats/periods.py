"""The periods that visits are tallied by. Each lies within one UTC day."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.stats.tally import Table, table
from pagebandit.model.times import DAY, HOUR, MINUTE

# A young experiment is watched closely, so its periods are short.
AGES = np.array([20 * MINUTE, 3 * HOUR, 5 * DAY])
WIDTHS = np.array([10, MINUTE, HOUR, DAY])
# The pulse counts recent visits and conversions, in periods that widen with age. Each width divides
# the next, so that periods merge exactly.
PULSE_WIDTHS = np.array([1, 2, 4, 8, 16, 32, 64, 128, 384, 1152, 3456, 17280, DAY])
PULSE_DETAIL = 8  # a period of the pulse is at least this many times as old as it is wide
PULSE_DAYS = 45


def width(age: Array | float) -> Array:
    """The length of a period in seconds, at `age` seconds from the experiment's first visit."""
    return np.asarray(WIDTHS[AGES.searchsorted(np.abs(age), side="right")])


def starts(seen: Array, origin: float) -> Array:
    widths = width(seen - origin)
    return np.asarray(seen.astype(np.int64) // widths * widths)


def thinned(pulse: Table) -> Table:
    """The same pulse in a bounded number of periods."""
    ages = pulse.keys[-1] - pulse.keys
    widths = PULSE_WIDTHS[PULSE_WIDTHS[1:].searchsorted(ages / PULSE_DETAIL)]
    kept = ages < PULSE_DAYS * DAY
    return table((pulse.keys // widths * widths)[kept], pulse.sums[kept])
