"""A support-vector classifier (Cortes and Vapnik, 1995) of a visitor's best variant, by feature.

Nobody is seen under two variants, so a visitor's label is the variant that did best among those
like them, and its weight is that variant's lead. Each variant is classified against the rest.
"""

from itertools import product

import numpy as np
from sklearn.svm import LinearSVC

from pagebandit.model.arrays import Array
from pagebandit.model.policy.partitions import Kernel, distances
from pagebandit.trainer.baselines.kernel import fit_kernel
from pagebandit.trainer.baselines.sampled import Sampled
from pagebandit.trainer.baselines.study import SPREADS, Study

# This is the total cost of margin errors. A higher one follows the labels more closely.
COST = 300.0
# The kernel is narrowed by each of these factors in turn, to find which visitors count as similar.
NARROWINGS = (1, 2, 4, 8)
NEVER_BEST = -10.0  # below any classifier's score


class SvmLearner(Sampled):
    def fit(self, study: Study, rng: np.random.Generator) -> tuple[Kernel, Array]:
        kernel, features, basis = fit_kernel(study, rng)
        effects, left = study.overall(features)
        yields = effects + _among_alike(study, left, kernel.gamma, rng)
        weights = np.zeros((features.shape[1], len(effects)))
        weights[0] = NEVER_BEST + effects  # feature 0 is the constant
        for start, variants in zip(self.allowed.starts, self.choices, strict=True):
            slots = start + variants
            labels = slots[yields[:, slots].argmax(axis=1)]
            classes = np.unique(labels)
            if len(classes) == 1:
                weights[0, classes] = 0
                continue
            second, first = np.sort(yields[:, slots], axis=1)[:, -2:].T
            stakes = study.crowds * (first - second) + 1e-12
            model = LinearSVC(C=COST, dual=False, fit_intercept=False, tol=1e-3)
            planes = model.fit(features, labels, stakes / stakes.sum()).coef_
            weights[:, classes] = (np.r_[-planes, planes] if len(classes) == 2 else planes).T
        return kernel, basis @ weights


def _among_alike(study: Study, left: Array, gamma: float, rng: np.random.Generator) -> Array:
    """(cells, slots): the mean residual yield near each cell, shrunk towards zero.

    The bandwidth and the shrinkage are chosen by two-fold cross-validation.
    """
    half = rng.random(len(left)) < 0.5
    visits, sums = (
        np.array([study.by_cell(amounts * half), study.by_cell(amounts * ~half)])
        for amounts in (study.visits, left)
    )
    far = distances(study.points, study.points).astype(np.float32)
    likenesses = (np.exp(-gamma * narrowing * far) for narrowing in NARROWINGS)
    nearby = [(likeness @ visits, likeness @ sums) for likeness in likenesses]

    def error(choice: tuple[tuple[Array, Array], float]) -> float:
        (near_visits, near_sums), prior = choice
        means = (near_sums / (near_visits + prior))[::-1]
        return float((means * (visits * means - 2 * sums)).sum())

    (near_visits, near_sums), prior = min(product(nearby, study.noise / SPREADS**2), key=error)
    return np.asarray(near_sums.sum(axis=0) / (near_visits.sum(axis=0) + prior))
