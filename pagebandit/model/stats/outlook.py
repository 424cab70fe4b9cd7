"""Power analysis while there is no verdict: what could be detected, when, and what would help."""

import math
from statistics import NormalDist

from pagebandit.model.formatting import duration_text
from pagebandit.model.stats.intervals import Side, boundary, information
from pagebandit.model.stats.lift import Measure, sides
from pagebandit.model.stats.report import Outlook
from pagebandit.model.times import DAY

POWER = NormalDist().inv_cdf(0.8)
SMALLEST_TARGET, LARGEST_TARGET = 0.1, 0.5
HOLDOUTS = (0.1, 0.2, 0.3, 0.5)
BEARABLE_WAIT = 14 * DAY
# A larger lift is not shown, since it would only mean that nothing can be detected yet.
LARGEST_DETECTABLE = 10.0


def detectable(known: float) -> float:
    """The minimum detectable log lift at 80% power. `known` is its inverse variance."""
    return (boundary(known) + POWER) / math.sqrt(known) if known > 0 else math.inf


def needed(lift: float) -> float:
    """The inverse of `detectable`, for a relative lift."""
    known = 100.0
    for _ in range(30):
        known = math.sqrt(known) * (boundary(known) + POWER) / math.log1p(lift)
    return known


def _target(estimate: float | None) -> float:
    return round(min(LARGEST_TARGET, max(SMALLEST_TARGET, abs(estimate or 0))), 2)


def planned_outlook(estimate: float | None, wait: float | None) -> Outlook:
    """The outlook under an automatic holdout, for which the evidence plan gives the wait."""
    text = f"If there is a lift, it should show in about {duration_text(wait)}." if wait else ""
    return Outlook(None, _target(estimate), wait, None, None, text)


def outlook(
    settled: Measure,
    counted: Measure,
    *,
    estimate: float | None,
    holdout: float,
    pace: float,
    window: float,
) -> Outlook:
    """The outlook under a fixed holdout. `pace` is in visitors per second."""
    smallest = detectable(information(*sides(settled)))
    now = math.expm1(smallest) if smallest < math.log1p(LARGEST_DETECTABLE) else None
    target = _target(estimate)
    said = [f"So far, only a lift of about {now:.0%} or more would show."] if now else []
    visitors, hits, y, yy = (sum(float(sums[i]) for sums in counted.values()) for i in range(4))
    everyone = Side(visitors, hits, visitors, visitors, y, y, yy)
    if not (pace and hits > 0.5 and y > 0 and everyone.spread):
        if not holdout:
            said.append("Set holdout = 0.1 to measure the lift.")
        return Outlook(now, target, None, None if holdout else 0.1, None, " ".join(said))
    missing = max(0.0, needed(target) - information(*sides(counted)))

    def wait(share: float) -> float:
        per_visitor = everyone.mean**2 / everyone.spread * share * (1 - share)
        return window + missing / (per_visitor * pace) if share else math.inf

    better = None
    if wait(holdout) > BEARABLE_WAIT:
        # A holdout forgoes the lift, so suggest the smallest that is quick enough, if one is.
        options = [share for share in HOLDOUTS if wait(share) < wait(holdout) * 0.75]
        bearable = [share for share in options if wait(share) <= BEARABLE_WAIT]
        better = bearable[0] if bearable else options[-1] if options else None
    if holdout:
        time = duration_text(wait(holdout))
        said.append(f"At this traffic, a lift of {target:.0%} should show in about {time}.")
    if better:
        time = duration_text(wait(better))
        said.append(f"With holdout = {better}, a lift of {target:.0%} would take about {time}.")
    return Outlook(
        now,
        target,
        wait(holdout) if holdout else None,
        better,
        wait(better) if better else None,
        " ".join(said),
    )
