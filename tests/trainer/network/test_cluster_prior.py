"""The prior of a cross, on cells whose tastes are known and measured with noise."""

import numpy as np
import pytest

from pagebandit.trainer.network import cluster_prior
from pagebandit.trainer.network.gaussian import Evidence

CELLS, CONTRASTS, SPREAD, NOISE = 18, 6, 0.3, 0.2


def error(types, seed):
    """The squared error under the learned prior, as a share of that with each cell on its own."""
    rng = np.random.default_rng(seed)
    tastes = rng.normal(0, SPREAD, (types, CONTRASTS))[np.arange(CELLS) % types]
    seen = tastes + rng.normal(0, NOISE, tastes.shape)
    evidence = Evidence(np.eye(seen.size) / NOISE**2, seen.ravel() / NOISE**2)
    found = cluster_prior.covariance(evidence, CELLS, rng)
    pooled = found @ np.linalg.solve(found + NOISE**2 * np.eye(CELLS), seen)
    alone = seen * SPREAD**2 / (SPREAD**2 + NOISE**2)
    return np.sum((pooled - tastes) ** 2) / np.sum((alone - tastes) ** 2)


@pytest.mark.parametrize(("types", "most"), [(2, 0.4), (3, 0.55), (5, 0.85), (CELLS, 1.15)])
def test_cells_of_a_type_pool_their_evidence_and_unrelated_ones_lose_little(types, most):
    assert np.mean([error(types, seed) for seed in range(8)]) < most
