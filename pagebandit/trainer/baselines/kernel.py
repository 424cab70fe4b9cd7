"""The linear plus Gaussian kernel of both support-vector strategies, by the Nyström method
(Williams and Seeger, 2001).

A few landmarks stand in for the support vectors, so a decision's cost does not grow with the data.
"""

import numpy as np
from scipy.linalg import block_diag
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

from pagebandit.model.arrays import Array
from pagebandit.model.policy.partitions import Kernel
from pagebandit.trainer.baselines.study import Study

LANDMARKS = 48  # More landmarks follow finer patterns, but slow every fit and decision.
MOST_AXES = 128  # For the linear part, a wider context is reduced to this many principal axes.


def fit_kernel(study: Study, rng: np.random.Generator) -> tuple[Kernel, Array, Array]:
    """The kernel, each cell's features, and the map from their weights to the kernel's parts."""
    points = study.points
    centre = np.average(points, axis=0, weights=study.crowds)
    variance = np.average(((points - centre) ** 2).sum(axis=1), weights=study.crowds)
    gamma = 1 / max(float(variance), 0.1)
    model = Nystroem(
        gamma=gamma, n_components=min(LANDMARKS, len(points)), random_state=rng.integers(2**31)
    ).fit(points)
    kernel = Kernel(model.components_, gamma)
    axes = np.eye(points.shape[1] - 1)
    if len(axes) > MOST_AXES:
        axes = PCA(min(MOST_AXES, len(points)), random_state=0).fit(points[:, 1:]).components_.T
    basis = block_diag(np.ones((1, 1)), axes, model.normalization_.T)
    return kernel, kernel.weights(points) @ basis, basis
