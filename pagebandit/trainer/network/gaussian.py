"""Gaussian beliefs about the weights in use, as curvature and pull, in which evidence adds up."""

import numpy as np
from msgspec import Struct
from scipy.linalg import solve_triangular

from pagebandit.model.arrays import Array
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.replay import LARGEST_LOGIT


class Gaussian(Struct, frozen=True):
    mean: Array
    factor: Array  # lower Cholesky factor of the precision

    def deviations(self, noise: Array) -> Array:
        """(draws, weights) with this covariance, from standard normal noise of that shape."""
        return np.asarray(
            solve_triangular(self.factor, noise.T, lower=True, trans="T", check_finite=False).T
        )

    def root(self) -> Array:
        """The covariance is `root.T @ root`."""
        return self.deviations(np.eye(len(self.mean)))


class Prior(Struct, frozen=True):
    centre: Array
    variances: Array


class Evidence(Struct, frozen=True):
    """A log likelihood: `pull @ w - w @ curvature @ w / 2`. Weight 0 is the intercept."""

    curvature: Array
    pull: Array

    @classmethod
    def none(cls, weights: int) -> "Evidence":
        return cls(np.zeros((weights, weights)), np.zeros(weights))

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.curvature + other.curvature, self.pull + other.pull)

    @property
    def tie(self) -> Array:
        """(weights + 1,): how it bears on the intercept, and so on its own level: row 0, pull 0."""
        return np.append(self.curvature[0], self.pull[0])

    def without_level(self, tie: Array, precision: float) -> "Evidence":
        """Integrates out the level of the stretch that has this tie."""
        share = tie[:-1] / (tie[0] + precision)
        return Evidence(self.curvature - np.outer(share, tie[:-1]), self.pull - share * tie[-1])

    def posterior(self, prior: Prior) -> Gaussian:
        """One Newton step, from wherever the evidence was linearised."""
        pull = self.pull + prior.centre / prior.variances
        # Curvature is summed in float32, whose rounding can outweigh the prior at huge counts.
        for ridge in (0, *np.geomspace(1e-7, 1e3, 6) * (1 + np.abs(self.curvature).max())):
            mean, factor = steps.newton(self.curvature + np.diag(1 / prior.variances + ridge), pull)
            if np.isfinite(mean).all():
                return Gaussian(mean, factor)
        return Gaussian(prior.centre, np.diag(prior.variances**-0.5))

    def log_marginal(self, prior: Prior) -> float:
        """How well the prior foresaw this evidence."""
        found = self.posterior(prior)
        fit = np.sum((found.mean @ found.factor) ** 2) - np.sum(prior.centre**2 / prior.variances)
        return float(fit / 2 - np.log(np.diag(found.factor) * np.sqrt(prior.variances)).sum())


def level_of(ties: Array, mean: Array, precision: Array | float) -> Array:
    """The likeliest level of each stretch, given the weights."""
    levels = (ties[..., -1] - ties[..., :-1] @ mean) / (ties[..., 0] + precision)
    return np.asarray(np.clip(levels, -LARGEST_LOGIT, LARGEST_LOGIT))
