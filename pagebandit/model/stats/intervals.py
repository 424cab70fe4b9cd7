"""A confidence sequence for the ratio of two weighted means: it holds however often it is read.

The interval is Wilson's, for how the two sides share their effective numbers of conversions, so it
is sound for rare outcomes. In place of 1.96 it uses Robbins's normal-mixture boundary (1970), as in
the asymptotic confidence sequences of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024).
"""

import math
from typing import NamedTuple

from pagebandit.model.stats.report import Interval, Lift, Verdict

ALPHA = 0.05
# Intervals are narrowest for a log lift of this size. A smaller value finds small lifts a little
# sooner, and large ones much later.
TYPICAL_LIFT = 0.25
FEWEST_VISITORS = 10  # on each side, after weighting
FEWEST_HITS = 10  # on both sides together
FEWEST_BASELINE_HITS = 5  # unless the difference is clear with fewer


class Side(NamedTuple):
    """Sums over one side's visitors, of their weights w and outcomes y."""

    visitors: float
    hits: float  # how many had an outcome above zero
    w: float
    ww: float
    wy: float
    wwy: float
    wwyy: float

    @property
    def mean(self) -> float:
        return max(0.0, self.wy / self.w)

    @property
    def size(self) -> float:
        """The effective sample size (Kish, 1965): how many unweighted visitors tell as much."""
        return self.w**2 / self.ww if self.visitors > 0.5 and self.ww > 0 else 0.0

    @property
    def spread(self) -> float:
        """The variance of one such visitor's outcome."""
        # In exact arithmetic the sum of squares is never below this floor. It guards against the
        # rounding error that the refund of a vast order leaves.
        mean, squares = self.mean, max(self.wwyy, self.wy**2 / max(self.hits, 1))
        return max(0.0, (squares - 2 * mean * self.wwy) / self.ww + mean**2)


def boundary(information: float, alpha: float = ALPHA) -> float:
    """How many standard errors a log ratio with this inverse variance must be from the truth."""
    r = TYPICAL_LIFT**2 * information
    return math.sqrt((1 + 1 / r) * (math.log1p(r) - 2 * math.log(alpha)))


def exposures(side: Side, baseline: Side) -> tuple[float, float] | None:
    """For each side, what turns its mean into a count whose variance equals its expectation.

    A small side may not have met a large order yet, so none is taken to be steadier than the pool.
    """
    both = [(s.size, s.mean, s.spread) for s in (side, baseline) if s.size]
    mass = sum(size * mean for size, mean, _ in both)
    if len(both) < 2 or side.hits + baseline.hits < 0.5 or mass <= 0:
        return None
    level = mass / (both[0][0] + both[1][0])
    pooled = sum(size * (spread + (mean - level) ** 2) for size, mean, spread in both) / mass
    first, second = (
        size / max(spread / mean if mean else 0.0, pooled, level / size)
        for size, mean, spread in both
    )
    return first, second


def information(side: Side, baseline: Side) -> float:
    """The inverse variance of the log ratio, if the sides are alike."""
    if not (found := exposures(side, baseline)):
        return 0.0
    e1, e0 = found
    return (side.mean * e1 + baseline.mean * e0) * e1 * e0 / (e1 + e0) ** 2


def compare(
    side: Side,
    baseline: Side,
    *,
    alpha: float = ALPHA,
    shift: float = 0.0,
    inflation: float = 1.0,
    outcomes: str = "conversions",
) -> Lift:
    """`shift` corrects the side's mean, and `inflation` is what that does to the variance."""
    if min(side.size, baseline.size) < FEWEST_VISITORS - 1e-6:
        return Lift(reason="too few visitors so far")
    m1, m0 = max(0.0, side.mean + shift), baseline.mean if baseline.hits > 0.5 else 0.0
    found = exposures(side, baseline)
    if not found or side.hits + baseline.hits < FEWEST_HITS - 0.5 or not m1 + m0:
        return Lift(reason=f"too few {outcomes} so far", rate=m1, baseline=m0)
    e1, e0 = (exposure / inflation for exposure in found)
    x1, x0 = m1 * e1, m0 * e0
    n = x1 + x0
    zz = boundary(n * e1 * e0 / (e1 + e0) ** 2, alpha) ** 2
    # Wilson's bounds on x1 / n, as odds. Written this way, nothing cancels when a side is tiny.
    reach = zz / 2 + math.sqrt(zz * (x1 * x0 / n + zz / 4))
    low = x1**2 / (x1 + reach) * (n + zz) / (n * (x0 + reach)) * e0 / e1
    inverse_high = x0**2 / (x0 + reach) * (n + zz) / (n * (x1 + reach)) * e1 / e0
    verdict: Verdict = "higher" if low > 1 else "lower" if inverse_high > 1 else "unclear"
    if not inverse_high or (verdict == "unclear" and baseline.hits < FEWEST_BASELINE_HITS - 0.5):
        reason = f"too few {outcomes} to compare with so far"
        verdict = "waiting" if verdict == "unclear" else verdict
        return Lift(verdict=verdict, reason=reason, rate=m1, baseline=m0)
    ratios = m1 / m0, low, 1 / inverse_high
    # For the estimate and each bound, the gain is the difference between the two means that best
    # fit the data at that ratio.
    extra = Interval(*(side.visitors * (ratio - 1) * n / (ratio * e1 + e0) for ratio in ratios))
    return Lift(ratios[0] - 1, ratios[1] - 1, ratios[2] - 1, verdict, None, m1, m0, extra)
