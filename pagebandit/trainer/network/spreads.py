"""Hierarchical spike-and-slab priors (after George and McCulloch, 1993) on the terms' sizes.

A term's weights are normal around zero, with a standard deviation, or *spread*, from a fixed grid.
The smallest spread is the spike, and means that the term has no effect. A term's *support* is the
log marginal likelihood of the data under each spread. Terms of one kind share a hyperprior, so each
is judged by its own evidence and by that of the others.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.trainer.network.terms import Kind

SPREADS = np.array([0.003, 0.03, 0.05, 0.08, 0.12, 0.18, 0.27, 0.4, 0.6, 0.9, 1.5, 3.0])  # log-odds
VARIANCES = SPREADS**2
NO_SUPPORT = np.zeros(len(SPREADS))


class Hyperprior(Struct, frozen=True):
    """The hyperprior of one kind of term: several hypotheses, one of which holds for them all."""

    chances: Array  # (hypotheses, spreads)
    log_prior: Array  # (hypotheses,)

    def beliefs(self, supports: Array) -> Array:
        """(terms, spreads): how likely each spread is, given the supports of all the terms."""
        likelihoods = np.exp(supports - supports.max(axis=1, keepdims=True)) + 1e-200
        fits = likelihoods @ self.chances.T
        scores = self.log_prior + np.log(fits).sum(axis=0)
        weights = np.exp(scores - scores.max())
        return np.asarray(likelihoods * ((weights / weights.sum() / fits) @ self.chances))


def _around(spread: float, width: float) -> Array:
    """A log-normal distribution over the spreads above the spike, with a floor under each."""
    chances = np.exp(-((np.log(SPREADS[1:] / spread) / width) ** 2) / 2) + 1e-4
    return np.asarray(chances / chances.sum())


def _family(real: dict[float, float], usual: float, doubt: float, scatter: float) -> Hyperprior:
    """Builds a hyperprior. `real` maps each possible share of real terms to its probability.

    The real terms' typical spread is within about `doubt` of `usual`, and each term's spread is
    within about `scatter` of that. Both distances are on a log scale.
    """
    chances = [np.r_[1 - share, share * _around(s, scatter)] for share in real for s in SPREADS[1:]]
    prior = np.outer(list(real.values()), _around(usual, doubt))
    return Hyperprior(np.array(chances), np.log(prior.ravel()))


# A larger chance of real terms finds them sooner, and pays more where they are noise.
_SPARSE = {0.002: 0.8, 0.1: 0.06, 0.25: 0.07, 0.5: 0.04, 1.0: 0.03}
# Variants' main effects are expected to be about as large as in real headline tests. An amendment
# to an inherited effect is expected to be smaller.
FAMILIES: dict[Kind, Hyperprior] = {
    "own": _family({1.0: 1.0}, 0.17, 0.4, 0.5),
    "amendment": _family({1.0: 1.0}, 0.1, 0.6, 0.5),
    "base": _family({0.2: 0.3, 0.8: 0.7}, 0.2, 0.6, 0.4),
    "context": _family(_SPARSE, 0.23, 0.5, 0.45),
    "base curve": _family({0.2: 0.5, 0.8: 0.5}, 0.2, 0.6, 0.4),
    "curve": _family(_SPARSE, 0.35, 0.5, 0.45),
    "pair": _family(_SPARSE, 0.23, 0.5, 0.45),
    "hidden": _family({0.5: 1.0}, 0.2, 0.6, 0.4),
    "cell": _family({0.3: 1.0}, 0.12, 0.6, 0.4),
    "stretch": _family({0.27: 1.0}, 0.15, 0.7, 0.3),
}
# This is the prior over a cross's spreads. A cross has passed a test to enter, so the spike gets
# almost no probability.
CROSS = np.r_[1e-4, _around(0.25, 0.7)]


def support(curvatures: Array, pulls: Array) -> Array:
    """(..., spreads): a term's log marginal likelihood under each spread.

    `curvatures` and `pulls` are (..., axes), along the principal axes of the term's likelihood.
    """
    grid, curvatures = VARIANCES[:, None], curvatures[..., None, :]
    gains = pulls[..., None, :] ** 2 / (curvatures + 1 / grid) - np.log1p(grid * curvatures)
    return np.asarray(gains.sum(axis=-1) / 2)
