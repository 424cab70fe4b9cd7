"""Tempered Thompson sampling (after Thompson, 1933): the posterior draws that rank pages.

A policy carries a fixed *bank* of draws. Tempering narrows them around the posterior mean, so the
policy explores less than plain Thompson sampling would.
"""

import numpy as np

from pagebandit.model.policy.network import Heads
from pagebandit.model.policy.network_policy import DRAWS
from pagebandit.trainer.network.changepoint import Detector
from pagebandit.trainer.network.posterior import Posterior

# A temperature scales the posterior's spread. A lower one earns more while the leader is right, and
# stays longer with a leader that is wrong. Crosses get a higher one, because their prior is learned
# from the same data and is therefore too confident.
TEMPERATURE, CROSS_TEMPERATURE = 0.68, 0.9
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
    conversions: float,
    detector: Detector | None,
    rng: np.random.Generator,
) -> Heads:
    heads, own = posterior.heads, posterior.own
    temperatures = np.full(len(posterior.belief.mean), TEMPERATURE)
    for block in posterior.prior.blocks:
        temperatures[block.place] = CROSS_TEMPERATURE
    warm = warmth(conversions)
    noise = warm * temperatures * rng.standard_normal((DRAWS, len(temperatures)))
    draws = heads.weights + posterior.belief.deviations(noise)[:, : len(heads.weights)]
    ranking = heads.columns > 0  # the base rate is the same on every page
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
