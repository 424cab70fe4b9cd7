"""The bank of posterior draws that a policy ranks pages by: tempered Thompson sampling."""

import numpy as np
from scipy.special import expit

from pagebandit.model.arrays import Array
from pagebandit.model.network import Heads
from pagebandit.model.network_policy import DRAWS
from pagebandit.trainer.network.gaussian import Gaussian
from pagebandit.trainer.network.posterior import Posterior

# Of the posterior's spread. Lower earns more while the leader is right, and stays longer with a
# leader that is wrong.
TEMPERATURE = 0.65
LARGEST_WEIGHT = 30.0


def draw_bank(posterior: Posterior, change_odds: float, rng: np.random.Generator) -> Heads:
    """As many draws come from the visits since a suspected change as it is likely."""
    doubting = int(DRAWS * expit(change_odds) + rng.random())
    draws = _draw(posterior.solve(), DRAWS - doubting, rng)
    if doubting:
        draws = np.r_[draws, _draw(posterior.recent.posterior(posterior.prior), doubting, rng)]
    heads = posterior.heads
    ranking = heads.columns > 0  # the base rate is the same on every page
    weights = np.clip(draws[:, ranking], -LARGEST_WEIGHT, LARGEST_WEIGHT).astype(np.float32)
    return Heads(heads.sources[ranking], heads.columns[ranking], weights)


def revenue_bank(rates: Heads, values: Heads, rate: float) -> Heads:
    """Ranks by log revenue: near `rate`, the log rate moves by (1 - rate) for each log-odds."""
    return Heads(
        np.r_[rates.sources, values.sources],
        np.r_[rates.columns, values.columns],
        np.c_[rates.weights * np.float32(1 - rate), values.weights],
    )


def _draw(belief: Gaussian, count: int, rng: np.random.Generator) -> Array:
    """In mirrored pairs, which keeps a small bank centred."""
    deviations = belief.deviations(rng.normal(size=(count // 2 + 1, len(belief.mean))))
    mirrored = np.stack([deviations, -deviations], axis=1).reshape(-1, len(belief.mean))
    return np.asarray(belief.mean + TEMPERATURE * mirrored[:count])
