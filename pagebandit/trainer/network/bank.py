"""The bank of posterior draws that a policy ranks pages by: tempered Thompson sampling."""

import numpy as np

from pagebandit.model.policy.network import Heads
from pagebandit.model.policy.network_policy import DRAWS
from pagebandit.trainer.network.changepoint import Watch
from pagebandit.trainer.network.posterior import Posterior

# Shares of the posterior's spread. Lower earns more while the leader is right, and stays longer
# with a leader that is wrong. A cross runs hot because its prior is learned, and too sure.
TEMPERATURE, CROSS_TEMPERATURE = 0.65, 0.9
# They hold at this many conversions and fall by this power, as what is learned early is used for
# longer. Below the last share, a long experiment would keep its early mistakes.
USUAL_CONVERSIONS, COOLING, COOLEST = 500, 0.3, 0.54
LARGEST_WEIGHT = 30.0


def warmth(conversions: float) -> float:
    return float(max(COOLEST, ((conversions + 100) / (USUAL_CONVERSIONS + 100)) ** -COOLING))


def draw_bank(
    posterior: Posterior,
    conversions: float,
    watch: Watch | None,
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
    scouts = posterior.scouts[rng.integers(len(posterior.scouts), size=DRAWS)]
    draws[:, ranking] += scouts[:, 0] + warm * TEMPERATURE * scouts[:, 1]
    if watch is not None:
        for draw, (kept, fresh) in zip(draws, watch.doubts(DRAWS, rng), strict=False):
            draw[:] = kept * heads.weights
            draw[own] += fresh
    weights = np.clip(draws[:, ranking], -LARGEST_WEIGHT, LARGEST_WEIGHT).astype(np.float32)
    return Heads(heads.sources[ranking], heads.columns[ranking], weights)


def revenue_bank(rates: Heads, values: Heads, rate: float) -> Heads:
    """Ranks by log revenue: near `rate`, the log rate moves by (1 - rate) for each log-odds."""
    return Heads(
        np.r_[rates.sources, values.sources],
        np.r_[rates.columns, values.columns],
        np.c_[rates.weights * np.float32(1 - rate), values.weights],
    )
