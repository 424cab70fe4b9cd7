"""The prior of a cross, from a mixture model of its cells that is fitted by Gibbs sampling.

Visitors often fall into a few *types*, each with one set of preferences, or *taste*. Annealed Gibbs
chains sort the cells into types. The prior correlation of two cells is
how often they are sorted together. Cells that surely belong together then pool their evidence,
while a doubtful one keeps a wide prior and is explored.

Axes: chains, types, cells, and the contrasts of a taste.
"""

import numpy as np
from scipy.special import entr, softmax

from pagebandit.model.arrays import Array
from pagebandit.trainer.network import spreads
from pagebandit.trainer.network.gaussian import Evidence
from pagebandit.trainer.network.spreads import CROSS, VARIANCES

TYPES = (2, 3, 4, 6)  # These numbers of types are tried, as well as leaving every cell independent.
# More chains and sweeps judge the correlations more exactly, and slow each refit that has a cross.
CHAINS, WARMING, SWEEPS = 8, 6, 5
# This share of a cell's variance is independent of its type. A larger share frees a wrongly sorted
# cell sooner.
OWN_PART = 0.02
# A sorting is scored on the evidence that it was learned from, so it is penalised by this many
# times the information in it. A lower penalty finds types sooner, including false ones.
PRICE = 1.5


def covariance(evidence: Evidence, cells: int, rng: np.random.Generator) -> Array:
    """(cells, cells): the prior covariance between the cells.

    `evidence` is about the cross's weights alone, ordered by cell and then by contrast.
    """
    alone = np.eye(cells)
    correlations, supports = [alone], [_support(evidence, alone)]
    variance = float(_beliefs(supports)[0] @ VARIANCES)
    for types in (count for count in TYPES if count < cells):
        chances = _sort(evidence, cells, types, variance, rng)
        correlation = (1 - OWN_PART) * np.mean(chances @ chances.swapaxes(1, 2), axis=0)
        np.fill_diagonal(correlation, 1)
        information = cells * np.log(types) - entr(chances).sum() / len(chances)
        correlations.append(correlation)
        supports.append(_support(evidence, correlation) - PRICE * information)
    return np.tensordot(_beliefs(supports) @ VARIANCES, correlations, axes=1)


def _beliefs(supports: list[Array]) -> Array:
    """(sortings, spreads): how likely each combination is."""
    return np.asarray(softmax(supports + np.log(CROSS)))


def _support(evidence: Evidence, correlation: Array) -> Array:
    root = np.kron(np.linalg.cholesky(correlation), np.eye(len(evidence.pull) // len(correlation)))
    curvatures, axes = np.linalg.eigh(root.T @ evidence.curvature @ root)
    return spreads.support(np.maximum(curvatures, 0), evidence.pull @ root @ axes)


def _sort(
    evidence: Evidence, cells: int, types: int, variance: float, rng: np.random.Generator
) -> Array:
    """(samples, cells, types): each cell's chance of each type, given the rest of a sample."""
    pull, samples = evidence.pull.reshape(cells, -1), []
    curvature = evidence.curvature.reshape(*pull.shape, *pull.shape)
    members = np.eye(types)[rng.integers(types, size=(CHAINS, cells))]
    # Annealing raises the evidence's weight by degrees, starting where it is about as strong as the
    # prior, so that a chain does not stick with its first sorting.
    faintest = 1 / (1 + variance * np.diag(evidence.curvature).mean())
    for share in (*np.geomspace(faintest, 1, WARMING), *[1.0] * SWEEPS):
        tastes = _draw_tastes(share * curvature, share * pull, members, variance, rng)
        weights, chances = members @ tastes, np.empty_like(members)
        for cell in rng.permutation(cells):
            weights[:, cell] = members[:, cell] = 0
            rows = curvature[cell].reshape(pull.shape[1], -1)
            left = pull[cell] - weights.reshape(CHAINS, -1) @ rows.T
            fits = (tastes * (left[:, None] - tastes @ curvature[cell, :, cell] / 2)).sum(axis=2)
            scores = share * fits + np.log(members.sum(axis=1) + 2)
            chances[:, cell] = softmax(scores, axis=1)
            chosen = np.arange(CHAINS), (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
            members[chosen[0], cell, chosen[1]], weights[:, cell] = 1, tastes[chosen]
        samples.append(chances)
    return np.concatenate(samples[WARMING:])


def _draw_tastes(
    curvature: Array, pull: Array, members: Array, variance: float, rng: np.random.Generator
) -> Array:
    """(chains, types, contrasts), given the (chains, cells, types) `members`."""
    spread = np.kron(members, np.eye(pull.shape[1]))
    gather = spread.swapaxes(1, 2)
    precision = gather @ curvature.reshape(pull.size, -1) @ spread
    precision += np.eye(precision.shape[1]) / variance
    noise = np.linalg.cholesky(precision) @ rng.standard_normal((*precision.shape[:2], 1))
    tastes = np.linalg.solve(precision, gather @ pull.reshape(-1, 1) + noise)
    return tastes.reshape(len(members), -1, pull.shape[1])
