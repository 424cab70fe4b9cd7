"""Each term's prior spread, learned from its evidence and from that of the terms like it.

A term's *support* is the log marginal likelihood of the data under each spread of a fixed grid.
"""

import numpy as np
from scipy.special import softmax

from pagebandit.model.arrays import Array
from pagebandit.model.network_policy import PRIOR_LOGIT
from pagebandit.trainer.network.terms import Kind, Term

VARIANCES = np.array([0.005, 0.03, 0.07, 0.12, 0.2, 0.32, 0.5, 0.8, 1.5, 3.0]) ** 2  # of log-odds
_SLAB = np.array([0.2, 0.2, 0.2, 0.17, 0.13, 0.07, 0.02, 0.002, 0.0002])


def _sparse(share: float) -> Array:
    """A larger share of real terms finds them sooner, and pays more where they are noise."""
    return np.asarray(np.r_[1 - share, share * _SLAB / _SLAB.sum()])


# How likely each spread is before any evidence. Variants' own effects are about those of real
# headline tests; what amends an inherited effect is expected to be smaller.
BELIEFS: dict[Kind, Array] = {
    "own": np.array([1e-6, 0.05, 0.15, 0.25, 0.27, 0.18, 0.08, 0.02, 0.002, 0.0002]),
    "amendment": np.array([1e-6, 0.15, 0.25, 0.25, 0.2, 0.1, 0.04, 0.01, 0.001, 0.0001]),
    "base": _sparse(0.5),
    "context": _sparse(0.1),
    "hidden": _sparse(0.5),
    "pair": _sparse(0.1),
}
# Mean and variance of the weights whose prior is not learned. Trusting an ancestor more gains
# more from a true one, and takes longer to overrule a misleading one.
FIXED: dict[Kind, tuple[float, float]] = {"intercept": (PRIOR_LOGIT, 9.0), "inherited": (0.7, 0.3)}
# The beliefs above count as this many terms, against what the other terms of a kind have shown.
BELIEF_WEIGHT = 2.0


def support(curvatures: Array, pulls: Array) -> Array:
    """(spreads,), from a term's likelihood along its principal axes."""
    grid, curvatures = VARIANCES[:, None], curvatures.ravel()
    gains = pulls.ravel() ** 2 / (curvatures + 1 / grid) - np.log1p(grid * curvatures)
    return np.asarray(gains.sum(axis=1) / 2)


def posterior_support(mean: Array, covariance: Array, variance: float) -> Array:
    """The support of a term in use: its posterior, with its own prior taken out."""
    spreads, axes = np.linalg.eigh(covariance)
    spreads = np.maximum(spreads, 1e-12)
    return support(np.maximum(1 / spreads - 1 / variance, 1e-9), axes.T @ mean / spreads)


def log_odds(term: Term, support: Array) -> float:
    """That the term is not nil."""
    weighed = np.log(BELIEFS[term.kind]) + support
    return float(np.logaddexp.reduce(weighed[1:]) - weighed[0])


def variances(terms: list[Term], supports: dict[str, Array]) -> dict[str, float]:
    """Each term's prior variance: the grid's, averaged by how likely each is now."""
    found = {term.name: FIXED[term.kind][1] for term in terms if term.kind in FIXED}
    nothing = np.zeros(len(VARIANCES))
    for kind, first in BELIEFS.items():
        if names := [term.name for term in terms if term.kind == kind]:
            evidence, shared = np.array([supports.get(name, nothing) for name in names]), first
            for _ in range(5):
                beliefs = softmax(evidence + np.log(shared), axis=1)
                shared = beliefs.sum(axis=0) + BELIEF_WEIGHT * first
            found |= zip(names, (beliefs @ VARIANCES).tolist(), strict=True)
    return found
