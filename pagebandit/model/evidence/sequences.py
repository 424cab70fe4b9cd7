"""Confidence sequences for a log ratio, shaped to prove a gain with as few visits as possible.

The interval is the likelihood-ratio interval for how conversions divide between two sides, which is
right also when one side is small. Each end has its own normal-mixture boundary (Robbins, 1970),
whose mixture is centred on the size of effect that is worth finding.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pagebandit.model.stats.report import Verdict

# A normal prior this wide on a log ratio changes nothing but to keep it finite at zero conversions.
VAGUE_SPREAD = 2.0
# A second mixture, with this share of the level, lets few conversions prove such a log ratio.
LARGE_SHARE, LARGE = 0.15, 0.7


def verdict_of(low: float, high: float) -> Verdict:
    return "higher" if low > 0 else "lower" if high < 0 else "unclear"


class Test(NamedTuple):
    """The two levels bound the chances of a false claim over an endless run. A run of the length
    that this product is for uses about two thirds of them, which `benchmarks/intervals.py` checks
    against 5%. Most goes to "better", since that is the claim that people act on."""

    better: float
    worse: float
    centre: float  # of the mixture, as a log ratio
    spread: float

    def among(self, claims: int) -> "Test":
        """For one of several claims. They share their baseline, so Bonferroni's division by the
        number of them would be stricter than is needed."""
        share = max(1, claims) ** -0.88
        return self._replace(better=self.better * share, worse=self.worse * share)

    def boundary(self, variance: float, level: float) -> float:
        """How many standard errors make the mixed likelihood ratio one over `level`."""
        usual = _mixture_boundary(variance, level, self.centre, self.spread)
        return min(usual, _mixture_boundary(variance, level * LARGE_SHARE, LARGE, LARGE))


def _mixture_boundary(variance: float, level: float, centre: float, spread: float) -> float:
    r, m = spread**2 / variance, centre / math.sqrt(variance)
    return (math.sqrt((1 + r) * (m * m + r * (math.log1p(r) - 2 * math.log(level)))) - m) / r


class Trial(NamedTuple):
    """Of so many conversions, `won` fell to one side. Equal sides would give these log-odds."""

    conversions: float
    won: float
    offset: float

    @classmethod
    def like(cls, log_ratio: float, variance: float, share: float) -> "Trial":
        """The trial with this estimate, in which one side won this share of the conversions."""
        conversions = 1 / (variance * share * (1 - share))
        return cls(conversions, conversions * share, math.log(share / (1 - share)) - log_ratio)


class Reading(NamedTuple):
    """A log ratio, its interval, and how far it is on its way to being proven."""

    estimate: float
    low: float
    high: float
    variance: float
    z: float  # the signed root of the likelihood ratio against no difference
    boundary: float  # the z that proves a gain

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.low, self.high)

    def information_needed(self, effect: float, margin: float) -> float:
        """The further inverse variance by which a true `effect` takes z this far past the
        boundary."""
        goal, known = self.boundary + margin, 1 / self.variance
        shortfall = effect * known - self.z * math.sqrt(known)
        root = (goal + math.sqrt(max(0.0, goal**2 + 4 * effect * shortfall))) / (2 * effect)
        return max(0.0, root**2 - known)


def _deviance(trials: Sequence[Trial], log_ratio: float) -> tuple[float, float, float]:
    """Minus the log of the likelihood and the vague prior, with its slope and curvature."""
    curvature = VAGUE_SPREAD**-2
    value, slope = curvature * log_ratio**2 / 2, curvature * log_ratio
    for conversions, won, offset in trials:
        odds = log_ratio + offset
        soft = max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))
        share = math.exp(odds - soft)
        value += conversions * soft - won * odds
        slope += conversions * share - won
        curvature += conversions * share * (1 - share)
    return value, slope, curvature


def read(trials: Sequence[Trial], test: Test) -> Reading:
    """What independent trials of one log ratio say together."""
    estimate = 0.0
    for _ in range(50):
        least, slope, curvature = _deviance(trials, estimate)
        if abs(step := slope / curvature) < 1e-9:
            break
        estimate -= max(-1.0, min(1.0, step))
    variance = 1 / curvature

    def end(side: int, level: float) -> float:
        """The deviance is convex, so Newton's method closes in from outside after its first step.
        The boundary goes by the mean curvature between the estimate and the end."""
        found = estimate + side * 3 * math.sqrt(variance)
        for _ in range(30):
            value, slope, _ = _deviance(trials, found)
            z = test.boundary((found - estimate) ** 2 / (2 * (value - least)), level)
            found -= (step := (value - least - z * z / 2) / slope)
            if abs(step) < 1e-6:
                break
        return found

    z = math.copysign(math.sqrt(max(0.0, 2 * (_deviance(trials, 0.0)[0] - least))), estimate)
    boundary = test.boundary((estimate / z) ** 2 if z > 0.1 else variance, test.better)
    return Reading(estimate, end(-1, test.better), end(1, test.worse), variance, z, boundary)
