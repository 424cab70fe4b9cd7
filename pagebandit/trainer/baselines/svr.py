"""Support-vector regression (Drucker and others, 1997) of each variant's yield on the context.

Each regressor learns what its variant adds to the effect that it has on everyone. The loss is
squared, because the usual absolute loss finds the median, and the median visit yields nothing.
"""

import numpy as np
from sklearn.svm import LinearSVR

from pagebandit.model.arrays import Array
from pagebandit.model.policy.partitions import Kernel
from pagebandit.trainer.baselines.kernel import fit_kernel
from pagebandit.trainer.baselines.sampled import Sampled
from pagebandit.trainer.baselines.study import Study

EPSILON = 0.01  # errors within this share of the mean yield cost nothing
SWEEPS = 2  # In each sweep of backfitting, every feature is fitted to the others' residuals.


class SvrLearner(Sampled):
    def fit(self, study: Study, rng: np.random.Generator) -> tuple[Kernel, Array]:
        kernel, features, basis = fit_kernel(study, rng)
        effects, left = study.overall(features)
        visits, sums = study.by_cell(study.visits).T, study.by_cell(left).T  # (slots, cells)
        tested = [
            start + variants[visits[start + variants].sum(axis=1) >= 1]
            for start, variants in zip(self.allowed.starts, self.choices, strict=True)
        ]
        tested = [slots for slots in tested if len(slots) > 1]
        # A variant that a whole cell sees has nothing to be compared with, so it tells nothing.
        telling = visits * (1 - visits / study.crowds)
        problems = (
            (features.T * telling[slot] @ features, sums[slot] @ features)
            for slots in tested
            for slot in slots
        )
        cost = study.likeliest_spread(problems) ** 2 / (2 * study.noise)
        model = LinearSVR(
            epsilon=EPSILON, C=cost, loss="squared_epsilon_insensitive", dual=False,
            fit_intercept=False, tol=1e-3,
        )  # fmt: skip
        weights = np.zeros((features.shape[1], len(effects)))
        for slots in tested * SWEEPS:
            weights[:, slots] = 0
            others = (features @ weights)[study.cells[:, None], study.slots].sum(axis=1)
            sums = study.by_cell(left - study.visits * others).T
            for slot in slots:
                seen = visits[slot] > 1e-6
                means = sums[slot, seen] / visits[slot, seen]
                weights[:, slot] = model.fit(features[seen], means, visits[slot, seen]).coef_
        weights[0] += effects  # feature 0 is the constant
        return kernel, basis @ weights
