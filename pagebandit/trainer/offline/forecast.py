"""What a simulated run means for the user: how much is gained, and how long it takes."""

import math
from statistics import fmean, median
from typing import Any

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.stats.intervals import Side, compare
from pagebandit.model.times import DAY
from pagebandit.trainer.offline.simulation import ORDER_SPREAD, Run

POINTS = 60  # points on the learning curve
LEARNED = 0.8  # Learning is done at this share of the way from an even split to the best pages.
FURTHEST = 20  # The wait for proof is projected up to this many times the run's length.


class Forecast(Struct, frozen=True):
    """Amounts are expected values, free of sampling noise, in conversions or in revenue."""

    conversions: float  # the conversions that actually took place
    earned: float
    gained: float  # over showing everyone the control page
    gained_over_even: float
    regret: float  # lost against the best page for each visitor
    # This is the regret outside the holdout, as a share of an even split's. It is None if all pages
    # are equally good.
    regret_share: float | None
    lift: float | None  # over the control page in the last tenth, outside the holdout
    days_to_learn: float | None  # None: not within the run
    days_to_prove: float | None  # None: no holdout, or no lift to speak of
    seconds: float
    curve: list[float]  # worth per visitor outside the holdout, in equal stretches of the run


def forecast(run: Run, seconds: float) -> Forecast:
    served, days = run.groups > 0, run.clock.visits / run.clock.per_day
    earned, best, even, control = (
        stretches(run, worth) for worth in (run.earned, run.best, run.even, run.control)
    )
    at_stake, last = float((run.best - run.even)[served].sum()), -max(1, len(earned) // 10)
    matters = at_stake > 1e-9 * run.best.sum()
    # Learning is done at the first stretch from which both the next five stretches and all the
    # remaining ones are good enough.
    ahead = (earned - even) - LEARNED * (best - even)
    good = [s for s in range(len(ahead)) if min(ahead[s : s + 5].sum(), ahead[s:].sum()) >= 0]
    return Forecast(
        int(run.labels.converted.sum()),
        float(run.earned.sum()),
        float((run.earned - run.control).sum()),
        float((run.earned - run.even).sum()),
        run.regret,
        float((run.best - run.earned)[served].sum() / at_stake) if matters else None,
        float(earned[last:].sum() / control[last:].sum() - 1) if served.any() else None,
        days * (good[0] + 1) / len(ahead) if good and matters else None,
        _days_under_plan(run) if run.experiment.sizes_holdout else _days_to_prove(run),
        seconds,
        earned.tolist(),
    )


def typical(forecasts: list[Forecast]) -> Forecast:
    """Means over several runs, but medians of the waits, since some may never end."""
    merged: dict[str, Any] = {}
    for name in Forecast.__struct_fields__:
        values = [getattr(one, name) for one in forecasts]
        if name.startswith("days"):
            wait = median(math.inf if days is None else days for days in values)
            merged[name] = wait if wait < math.inf else None
        else:
            known = [value for value in values if value is not None]
            merged[name] = mean_curve(known) if name == "curve" else fmean(known) if known else None
    return Forecast(**merged)


def mean_curve(curves: list[list[float]]) -> list[float]:
    return [fmean(values) for values in zip(*curves, strict=False)]


def stretches(run: Run, worth: Array) -> Array:
    """The mean worth outside the holdout, in equal stretches of the run.

    Each is scaled by the control's worth for the same visitors, which removes the noise of who
    happened to come.
    """
    served = run.groups > 0
    if not served.any():
        return np.zeros(1)
    parts = min(POINTS, int(served.sum()))
    own, control = (
        np.array([part.mean() for part in np.array_split(column[served], parts)])
        for column in (worth, run.control)
    )
    return np.asarray(own / control * run.control.mean())


def _days_under_plan(run: Run) -> float | None:
    """The days until the report showed a lift, or else until the plan expects it to.

    An automatic holdout's size depends on the run's outcomes, so `_days_to_prove` does not apply.
    """
    days = run.clock.visits / run.clock.per_day
    if run.proven is not None:
        return (run.proven - run.clock.start) / DAY
    if run.books.lift().verdict == "higher":
        return days
    questions = run.books.questions()
    left = questions.of_lift().left
    if left is None or left > (FURTHEST - 1) * questions.conversions:
        return None
    return days * (1 + left / questions.conversions)


def _days_to_prove(run: Run) -> float | None:
    """When the report's interval would clear zero, with average luck. Past the end of the run, the
    pages are taken to stay as good as they were in its last tenth."""
    holdout, served = run.experiment.groups[0].share, run.groups > 0
    if not holdout or not served.any():
        return None
    revenue = run.experiment.definition.optimize == "revenue"
    sums = []
    for chances, worth in ((run.chances, run.earned), (run.control_chances, run.control)):
        squares = worth**2 / chances * math.exp(ORDER_SPREAD**2) if revenue else worth
        columns = np.c_[np.ones(len(worth)), chances, worth, squares][served]
        sums.append(np.r_[np.zeros((1, 4)), columns.cumsum(axis=0)])
    count = int(served.sum())
    tail = max(1, count // 10)
    for visits in np.geomspace(max(1, count / 1000), FURTHEST * count, 400).astype(int).tolist():
        sides = []
        for total, scale in zip(sums, (1.0, holdout / (1 - holdout)), strict=True):
            beyond = max(0, visits - count) * (total[-1] - total[-1 - tail]) / tail
            n, hits, y, yy = scale * (total[min(visits, count)] + beyond)
            sides.append(Side(n, hits, n, n, y, y, yy))
        if compare(*sides).verdict == "higher":
            return float(visits / (1 - holdout) / run.clock.per_day)
    return None
