"""Gaussian distributions over the weights, in information form.

A log likelihood is held as its *curvature* (the negative Hessian) and its *pull* (the gradient of
the quadratic at zero). In this form, the evidence of two batches combines by addition.
"""

import numpy as np
from msgspec import Struct
from scipy.linalg.lapack import dpotri, dtrtrs

from pagebandit.model.arrays import Array
from pagebandit.trainer.network import steps


class Gaussian(Struct, frozen=True):
    mean: Array
    factor: Array  # lower Cholesky factor of the precision

    def deviations(self, noise: Array) -> Array:
        """(draws, weights) with this covariance, from standard normal noise of that shape."""
        return np.asarray(dtrtrs(self.factor.T, noise.T)[0].T)

    def covariance(self) -> Array:
        upper = dpotri(self.factor.T)[0]
        return np.asarray(upper + np.triu(upper, 1).T)


class PriorBlock(Struct, frozen=True):
    """A correlated part of the prior: consecutive runs of `width` weights, from `start` on.

    Weights at the same position in different runs have this covariance. Others are independent.
    """

    start: int
    width: int
    covariance: Array

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + self.width * len(self.covariance))


class Prior(Struct, frozen=True):
    centre: Array
    variances: Array  # 1 within a block
    blocks: tuple[PriorBlock, ...] = ()

    def precision(self) -> Array:
        precision = np.diag(1 / self.variances)
        for block in self.blocks:
            inverse = np.linalg.inv(block.covariance)
            precision[block.place, block.place] = np.kron(inverse, np.eye(block.width))
        return precision


class Evidence(Struct, frozen=True):
    """A log likelihood: `pull @ w - w @ curvature @ w / 2`. Weight 0 is the intercept."""

    curvature: Array
    pull: Array

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.curvature + other.curvature, self.pull + other.pull)

    def take(self, weights: Array) -> "Evidence":
        """The evidence about these weights when all others are held at zero."""
        return Evidence(self.curvature[weights][:, weights], self.pull[weights])

    def about(self, place: slice, prior: Prior) -> "Evidence":
        """The evidence about these weights when all others are integrated out under their prior."""
        found = self.posterior(prior)
        precision = np.linalg.inv(found.covariance()[place, place])
        curvatures, axes = np.linalg.eigh(precision - prior.precision()[place, place])
        return Evidence(axes * np.maximum(curvatures, 0) @ axes.T, precision @ found.mean[place])

    def log_marginal(self, prior: Prior) -> float:
        """The log marginal likelihood of this evidence under the prior, up to a constant."""
        found = self.posterior(prior)
        fit = np.sum((found.mean @ found.factor) ** 2) - np.sum(prior.centre**2 / prior.variances)
        volume = np.log(prior.variances).sum() + 2 * np.log(np.diag(found.factor)).sum()
        volume += sum(b.width * np.linalg.slogdet(b.covariance)[1] for b in prior.blocks)
        return float(fit - volume) / 2

    def posterior(self, prior: Prior) -> Gaussian:
        """Combines the evidence with the prior, which is one Newton step from the linearisation."""
        precision, pull = prior.precision(), self.pull + prior.centre / prior.variances
        precision += self.curvature
        for ridge in 10.0 ** np.arange(-7, 3, 2):
            mean, factor = steps.newton(precision, pull)
            if np.isfinite(mean).all():
                return Gaussian(mean, factor)
            # Curvature is summed in float32, whose rounding can outweigh the prior at huge counts.
            precision += np.eye(len(pull)) * ridge * (1 + np.abs(self.curvature).max())
        return Gaussian(prior.centre, np.diag(prior.variances**-0.5))
