"""The lift under an automatic holdout, which is too small to prove it alone.

Two independent trials measure it: the holdout, and the visits that showed single controls. The
second takes features to multiply, so it counts for less wherever the holdout contradicts it. Both
weight most the times at which there was most to compare with, and those are early. A model of
the pages then carries the estimate over to the pages that all visitors have had.
"""

import math
from typing import NamedTuple

import numpy as np

from pagebandit.model.evidence.estimates import Estimates
from pagebandit.model.evidence.sequences import Reading, Test, Trial, read
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats import lift
from pagebandit.model.stats.contrasts import ALL_CONTROLS, ALL_VISITS, predicted_key, sides_of
from pagebandit.model.stats.intervals import FEWEST_HITS, FEWEST_VISITORS, Side, exposures
from pagebandit.model.stats.report import Interval, Lift
from pagebandit.model.stats.tally import CONTROLS, MIX, PREDICTED, Table, Tally

LIFT_TEST = Test(better=0.055, worse=0.008, centre=0.22, spread=0.15)
# The controls' trial is a sum over features, of which each has a small side and a large one. This
# is the share that its large side is taken to have, which sets the skew of its likelihood.
LARGE_SIDE = 0.8
TOLERATED_GAP = 2.0  # standard errors between the two trials, beyond which the holdout takes over
# The standard errors of a modelled lift, beside those of the effects: as a share of it, since
# variants may interact; as a share of what the learner expects of personalising; and in any case.
MODEL_ERROR, PERSONALISING_ERROR, UNMODELLED = 0.15, 0.4, 0.03
REACH = 3.0  # posterior standard errors, which is about what holds at any look
WIDEST_ERROR = 1.5  # of the log lift; an interval that is wider still would say nothing


class ModelledLifts(NamedTuple):
    """Log lifts under each weighting of the visits."""

    whole: float
    by_holdout: float
    by_controls: float


def measured_lift(results: Tally, estimates: Estimates) -> Lift:
    """Over the control page, by the method that suits the holdout that the visitors had."""
    revenue = estimates.revenue
    measure = (lift.revenue if revenue else lift.conversions)(results)
    outcomes = "order values" if revenue else "conversions"
    if not lift.is_automatic(measure):
        return lift.lift(measure, outcomes)
    side, _ = lift.sides(measure)
    if side.size < FEWEST_VISITORS - 1e-6:
        return Lift(reason="too few visitors so far")
    if (found := lift_reading(results, estimates)) is None:
        return Lift(reason=f"too few {outcomes} so far", rate=side.mean)
    estimate, low, high = map(math.expm1, (found.estimate, found.low, found.high))
    served = lift.unweighted({name: own for name, own in measure.items() if name.group != HOLDOUT})
    earned, rate = served.wy, served.mean
    extra = Interval(*(earned * ratio / (1 + ratio) for ratio in (estimate, low, high)))
    return Lift(estimate, low, high, found.verdict, None, rate, rate / (1 + estimate), extra)


def evidence_cost(results: Tally, found: Lift, estimates: Estimates) -> float:
    """The conversions that were lost by showing the control: the whole page to the holdout, and
    single features to others. `found` and `estimates` are in conversions."""
    arms = lift.conversions(results)
    held = lift.unweighted({name: own for name, own in arms.items() if name.group == HOLDOUT})
    return held.wy * max(0.0, found.estimate or 0.0) + estimates.control_cost()


def lift_reading(results: Tally, estimates: Estimates) -> Reading | None:
    """None while there is too little to compare with."""
    revenue = estimates.revenue
    side, holdout = lift.sides((lift.revenue if revenue else lift.conversions)(results))
    if side.hits + holdout.hits < FEWEST_HITS - 0.5:
        return None
    held = _holdout_trial(side, holdout)
    alone = read(held, LIFT_TEST)
    trials, precision = held, 0.0
    if CONTROLS in results and (controls := _controls(sides_of(results[CONTROLS], revenue))):
        estimate, variance = controls
        excess = ((estimate - alone.estimate) / TOLERATED_GAP) ** 2 - alone.variance
        precision = 1 / max(variance, excess)
        trials = [*held, Trial.like(estimate, 1 / precision, LARGE_SIDE)]
    found = read(trials, LIFT_TEST) if precision else alone
    if found.variance > WIDEST_ERROR**2:
        return None
    if MIX not in results:
        return found
    by_effects, variance = _modelled(results[MIX], estimates)
    # The effects know nothing of personalising. The learner's predictions do, but they lag behind.
    lifts = max(by_effects, predicted_lifts(results, revenue), key=lambda own: own.whole)
    share = precision / (precision + 1 / alone.variance)
    found = _moved(found, lifts.whole - share * lifts.by_controls - (1 - share) * lifts.by_holdout)
    # The models and the holdout rest on different visits, so the holdout can update them.
    variance += (MODEL_ERROR * lifts.whole) ** 2 + UNMODELLED**2
    variance += (PERSONALISING_ERROR * (lifts.whole - by_effects.whole)) ** 2
    trust = variance / (variance + alone.variance)
    estimate = lifts.whole + trust * (alone.estimate - lifts.by_holdout)
    return _sharpened(found, estimate, math.sqrt(variance * (1 - trust)))


def predicted_lifts(results: Tally, revenue: bool) -> ModelledLifts:
    """By the learner's predictions, or minus infinity where it has made none."""
    table, lifts = results.get(PREDICTED), []
    for step in range(len(table.keys) // 4 if table else 0):
        shown, control = (results[PREDICTED].sums[predicted_key(step, revenue, c)] for c in (0, 1))
        if control[0] > 1e-6:
            lifts.append(np.log(np.maximum(shown, 1e-12) / np.maximum(control, 1e-12)))
    return (
        ModelledLifts(*np.sum(lifts, axis=0).tolist()) if lifts else ModelledLifts(-math.inf, 0, 0)
    )


def _holdout_trial(side: Side, holdout: Side) -> list[Trial]:
    if min(side.size, holdout.size) < FEWEST_VISITORS - 1e-6 or not (e := exposures(side, holdout)):
        return []
    won = side.mean * e[0]
    return [Trial(won + holdout.mean * e[1], won, math.log(e[0] / e[1]))]


def _controls(rows: dict[int, list[Side]]) -> tuple[float, float] | None:
    """The sum of what each feature gains over its control, as a log ratio, and its variance."""
    (every,), (together,) = rows.pop(ALL_VISITS), rows.pop(ALL_CONTROLS)
    estimate = variance = apart = 0.0
    for (control,) in rows.values():
        if control.size < FEWEST_VISITORS or not (found := exposures(every, control)):
            return None
        # Half a conversion on each side makes the logarithm of a count unbiased (Haldane, 1956).
        won, expected = control.mean * found[1] + 0.5, every.mean * found[1] + 0.5
        estimate += math.log(expected / won)
        variance += max(0.0, 1 - control.size / every.size) / won
        apart += control.ww - every.ww
    if variance <= 0 or apart <= 0:
        return None
    # Controls that tend to be shown together vary more than the sum of their variances.
    return estimate, variance * max(1.0, (together.ww - every.ww) / apart)


def _modelled(mix: Table, estimates: Estimates) -> tuple[ModelledLifts, float]:
    """By the variants' effects, with the variance of the whole."""
    lifts, variance = np.zeros(mix.sums.shape[1]), 0.0
    shown = mix.sums.any(axis=1)
    keys, weights = mix.keys[shown], np.maximum(mix.sums[shown], 0) + 1e-12
    features, slots = keys >> 8, keys & 255
    for f, (mean, covariance) in estimates.as_served.items():
        if len(rows := (features == f).nonzero()[0]):
            own, shares = slots[rows], weights[rows]
            ratios = np.exp(mean[own])
            worth = ratios @ shares
            lifts += np.log(worth / shares.sum(axis=0))
            slope = ratios * shares[:, 0] / worth[0]
            variance += float(slope @ covariance[own][:, own] @ slope)
    return ModelledLifts(*lifts.tolist()), variance


def _moved(found: Reading, shift: float) -> Reading:
    """Since `shift` is only an estimate, the interval grows to hold both places. It stays on its
    side of zero: the verdict is that of the trials alone."""
    low, high = found.low + min(shift, 0.0), found.high + max(shift, 0.0)
    if found.verdict == "higher":
        low = found.low * min(1.0, max(1 / 3, 1 + shift / found.estimate))
    elif found.verdict == "lower":
        high = found.high * min(1.0, max(1 / 3, 1 + shift / found.estimate))
    return found._replace(low=low, high=high)


def _sharpened(found: Reading, estimate: float, error: float) -> Reading:
    """The trials stop when they look best, so their own estimate runs high. The posterior's takes
    its place, and cuts off the far ends of a proven lift's interval."""
    estimate, low, high = min(max(estimate, found.low), found.high), found.low, found.high
    if found.verdict == "higher":
        low, high = max(low, estimate - REACH * error), min(high, estimate + REACH * error)
    return found._replace(estimate=estimate, low=low, high=high)
