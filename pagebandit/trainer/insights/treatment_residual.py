"""The centred treatment over both draws that a visitor goes through: their group, then their page.

Once a learner has settled, its own draws tell little. The holdout still shows the control page to
every kind of visitor, so being drawn into it or not keeps testing whatever they would have got.
"""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from pagebandit.model.arrays import Array
from pagebandit.model.explain.parts import Cuts
from pagebandit.trainer.insights.forest import inputs
from pagebandit.trainer.insights.sample import Sample

# More of either follows the policy more closely, and takes longer.
MOST_FITTED, MOST_LEAVES = 10_000, 128
SMALLEST_LEAF = 30
TIMES = 200  # that the tree can tell apart


def centred_with_holdout(sample: Sample, cuts: Cuts) -> Array:
    """(visits, columns): `Sample.centred`, plus the centred group times what was at stake in it.

    The log does not say what a visitor in the holdout would have got, so a tree estimates that from
    context and time. A poor estimate only loses power: whatever it is, the product's mean is 0.
    """
    held = sample.held
    served = np.flatnonzero(~held & (sample.holdout_shares > 0))
    if not (held.any() and served.size and sample.columns):
        return sample.centred
    fitted = served[:: 1 + len(served) // MOST_FITTED]
    times = np.arange(len(sample)) * TIMES // len(sample)
    known = np.column_stack([inputs(cuts, len(sample))[1], times.astype(np.float32)])
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_LEAVES, min_samples_leaf=SMALLEST_LEAF, random_state=0
    ).fit(known[fitted], sample.shown[fitted] - sample.centred[fitted])
    at_stake = tree.predict(known) - sample.shown[held].mean(axis=0)
    return np.asarray(sample.centred + sample.centred_group[:, None] * at_stake)
