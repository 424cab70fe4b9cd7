"""Pools a feature's variants, so that a lucky one is neither named the leader nor overrated.

The variants' effects are taken to come from one normal distribution, whose spread is unknown: the
usual hierarchical model (Gelman and others, Bayesian Data Analysis, chapter 5).
"""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.bradley_terry import Moments

# The spreads of log effects that a feature may have, and how common each is. In the Upworthy
# archive the median is 0.19, and four tests in five lie between 0.10 and 0.35.
SPREADS = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6])
SPREAD_SHARES = np.array([0.1, 0.25, 0.4, 0.2, 0.04, 0.01])
DRAWS = 4000  # for the chance of being best, which is then right to about a point


def against(belief: Moments, control: int) -> Moments:
    """Each variant's difference from the control, whose own is zero."""
    difference = np.eye(len(belief.mean))
    difference[:, control] -= 1
    return Moments(difference @ belief.mean, difference @ belief.covariance @ difference.T)


def blend(log_weights: Array, means: Array, covariances: Array) -> tuple[Moments, Array]:
    """The mean and covariance of a mixture, and the weight of each of its parts."""
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    mean = weights @ means
    apart = means - mean
    covariance = np.tensordot(weights, covariances, 1) + (apart.T * weights) @ apart
    return Moments(mean, covariance), weights


def shrink(effects: Moments, control: int) -> Moments:
    """The posterior of effects that were measured against the control."""
    count = len(effects.mean)
    priors = SPREADS[:, None, None] ** 2 * against(Moments(effects.mean, np.eye(count)), control)[1]
    spreads = priors + effects.covariance
    spreads[:, control, control] = 1  # its row is nil, and any value keeps it out of the result
    inverses = np.linalg.inv(spreads)
    fits = -(effects.mean @ inverses @ effects.mean + np.linalg.slogdet(spreads)[1]) / 2
    gains = priors @ inverses
    return blend(np.log(SPREAD_SHARES) + fits, gains @ effects.mean, priors - gains @ priors)[0]


def chances_of_best(belief: Moments, leader: int) -> Array:
    """A variant of which little is known can be the best more often than one that is expected to
    be better. To keep one leader, those that would outrank it share their chances with it."""
    draws = np.random.default_rng(0).multivariate_normal(
        belief.mean, belief.covariance, DRAWS, "ignore", method="eigh"
    )
    chances = np.bincount(draws.argmax(axis=1), minlength=len(belief.mean)) / DRAWS
    if (rivals := chances >= chances[leader]).sum() > 1:
        chances[rivals] = chances[rivals].mean() - 1 / DRAWS
        chances[leader] += rivals.sum() / DRAWS
    return chances
