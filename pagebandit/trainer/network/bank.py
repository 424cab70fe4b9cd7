"""Tempered Thompson sampling (after Thompson, 1933): the posterior draws that rank pages.

A policy carries a fixed *bank* of draws. Tempering narrows them around the posterior mean, so the
policy explores less than plain Thompson sampling would.
"""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Body, Heads
from pagebandit.model.policy.network_policy import DRAWS
from pagebandit.trainer.network.changepoint import Detector
from pagebandit.trainer.network.posterior import Posterior

# A temperature scales the posterior's spread. A lower one earns more while the leader is right, and
# stays longer with a leader that is wrong. Crosses get a higher one, because their prior is learned
# from the same data and is therefore too confident.
OWN_TEMPERATURE, TEMPERATURE, CROSS_TEMPERATURE = 0.46, 0.65, 0.9
# A variant's bonus, in its own standard errors. It explores the variants that are least known,
# which lets the draws stay cold enough to follow what an earlier experiment has learned.
OPTIMISM = 0.5
# The temperatures apply as given at `USUAL_CONVERSIONS` and fall by the power `COOLING`, because
# what is learned early is used for longer. Below the factor `COOLEST`, a long experiment would keep
# its early mistakes.
USUAL_CONVERSIONS, COOLING, COOLEST = 500, 0.3, 0.54
LARGEST_WEIGHT = 30.0


def warmth(conversions: float) -> float:
    """The factor by which the temperatures are multiplied after this many conversions."""
    return float(max(COOLEST, ((conversions + 100) / (USUAL_CONVERSIONS + 100)) ** -COOLING))


def draw_bank(
    posterior: Posterior,
    body: Body,
    conversions: float,
    detector: Detector | None,
    rng: np.random.Generator,
) -> Heads:
    heads, own = posterior.heads, posterior.own
    temperatures = np.full(len(posterior.belief.mean), TEMPERATURE)
    temperatures[own] = OWN_TEMPERATURE
    for block in posterior.prior.blocks:
        temperatures[block.place] = CROSS_TEMPERATURE
    warm = warmth(conversions)
    noise = warm * temperatures * rng.standard_normal((DRAWS, len(temperatures)))
    draws = heads.weights + posterior.belief.deviations(noise)[:, : len(heads.weights)]
    draws[:, own] += warm * OPTIMISM * _errors(posterior, body)
    ranking = heads.columns > 0  # the base rate is the same on every page
    tail_draws = posterior.tail_draws[rng.integers(len(posterior.tail_draws), size=DRAWS)]
    draws[:, ranking] += tail_draws[:, 0] + warm * TEMPERATURE * tail_draws[:, 1]
    if detector is not None:
        for draw, (kept, fresh) in zip(draws, detector.doubts(DRAWS, rng), strict=False):
            draw[:] = kept * heads.weights
            draw[own] += fresh
    weights = np.clip(draws[:, ranking], -LARGEST_WEIGHT, LARGEST_WEIGHT).astype(np.float32)
    return Heads(heads.sources[ranking], heads.columns[ranking], weights)


def revenue_bank(rates: Heads, values: Heads, rate: float) -> Heads:
    """Combines draws of the rate and of the order value into draws of log revenue.

    Near `rate`, one unit of log-odds moves the log rate by (1 - rate).
    """
    return Heads(
        np.r_[rates.sources, values.sources],
        np.r_[rates.columns, values.columns],
        np.c_[rates.weights * np.float32(1 - rate), values.weights],
    )


def _errors(posterior: Posterior, body: Body) -> Array:
    """Own weights that raise each variant by the standard error of its own rate."""
    own = posterior.own
    columns = posterior.columns[own]
    contrasts = body.contrasts[:, columns] * (columns < body.contrasts.shape[1] - 1)
    indicators = np.column_stack([1 / np.repeat(body.sizes, body.sizes), contrasts])
    at = np.append(0, own)
    measured = (indicators @ posterior.evidence.curvature[at[:, None], at] * indicators).sum(axis=1)
    lengths = (contrasts**2).sum(axis=1) + 1e-9
    variances = contrasts**2 @ posterior.prior.variances[own] / lengths
    return np.asarray(np.sqrt(variances / (1 + variances * np.maximum(measured, 0))) @ contrasts)
