"""Clusters the visitors, and serves each cluster the page with the best time-weighted yield.

A page's yield is the sum of its variants' effects, since few pages get enough visits of their own.
A cluster departs from what suits everyone only as far as the evidence for all clusters supports.
"""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.tree import DecisionTreeRegressor

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.encoding import Encoding
from pagebandit.model.policy.partitions import (
    Crisp,
    FirstFlag,
    Fuzzy,
    Nearest,
    Partition,
    Tree,
    segment_flags,
)
from pagebandit.model.times import parse_duration
from pagebandit.trainer.baselines.gas import grow_gas
from pagebandit.trainer.baselines.sampled import Sampled
from pagebandit.trainer.baselines.study import Study

CLUSTERS, HALF_LIFE = 8, "14d"
FUZZINESS = 1.3  # The usual value of 2 merges all centres once there are several categories.
FUZZY_STEPS = 30
# The hierarchy is built on this many visitors. Each decision measures its distance to all of them.
EXEMPLARS = 256
# A tree's split must beat chance by this many standard deviations. The bar is low because the
# leaves' estimates are shrunk as well.
SPLIT_SIGMAS = 1.0
LEAST_LEAF = 0.02  # the smallest share of the visits that a leaf may have


class ClustersLearner(Sampled):
    def edit(self, experiment: Experiment) -> None:
        super().edit(experiment)
        self.half_life = parse_duration(self.options.half_life or HALF_LIFE)

    def encoding(self) -> Encoding:
        named = self.options.method == "segments"
        return segment_flags(self.experiment) if named else super().encoding()

    def fit(self, study: Study, rng: np.random.Generator) -> tuple[Partition, Array]:
        count = min(self.options.clusters or CLUSTERS, len(study.points))
        partition = METHODS[self.options.method or "kmeans"](study, count, rng)
        if isinstance(partition, Fuzzy):
            return partition, study.by_part(partition.weights(study.points))
        parts = study.points.shape[1] if isinstance(partition, FirstFlag) else count
        return partition, study.by_part(np.eye(parts)[partition.parts(study.points)])


def _segments(study: Study, count: int, rng: np.random.Generator) -> FirstFlag:
    return FirstFlag()


def _kmeans(study: Study, count: int, rng: np.random.Generator) -> Nearest:
    model = KMeans(count, n_init=3, random_state=rng.integers(2**31))
    model.fit(study.points, sample_weight=study.crowds)
    return Nearest(model.cluster_centers_, np.arange(count))


def _fuzzy(study: Study, count: int, rng: np.random.Generator) -> Fuzzy:
    """Fuzzy c-means (Bezdek, 1981), started from the centres of k-means."""
    fuzzy = Fuzzy(_kmeans(study, count, rng).points, FUZZINESS)
    for _ in range(FUZZY_STEPS):
        pull = fuzzy.weights(study.points).T ** FUZZINESS * study.crowds + 1e-30
        fuzzy = Fuzzy(pull @ study.points / pull.sum(axis=1, keepdims=True), FUZZINESS)
    return fuzzy


def _hierarchical(study: Study, count: int, rng: np.random.Generator) -> Nearest:
    """Ward's linkage (1963) on a sample. Others join the cluster of their nearest in it."""
    drawn = rng.choice(len(study.points), EXEMPLARS, p=study.crowds / study.crowds.sum())
    cells, firsts = np.unique(drawn, return_index=True)
    labels = AgglomerativeClustering(min(count, len(cells))).fit_predict(study.points[drawn])
    return Nearest(study.points[cells], labels[firsts])


def _tree(study: Study, count: int, rng: np.random.Generator) -> Tree:
    """A regression tree on each variant's residual yield, so it splits where tastes differ."""
    _, left = study.overall(study.points)
    shares = study.visits @ study.shown / study.visits.sum()
    tested = shares > 0
    # The targets are scaled so that, by chance alone, a split gains about one unit of noise for
    # each variant.
    targets = study.by_cell(left)[:, tested] / np.sqrt(shares[tested]) / study.crowds[:, None]
    chance = 1 + SPLIT_SIGMAS * np.sqrt(2 / tested.sum())
    model = DecisionTreeRegressor(
        max_leaf_nodes=count,
        min_weight_fraction_leaf=LEAST_LEAF,
        min_impurity_decrease=chance * study.noise / study.crowds.sum(),
        random_state=rng.integers(2**31),
    )
    return plain_tree(model.fit(study.points, targets, sample_weight=study.crowds))


def plain_tree(model: DecisionTreeRegressor) -> Tree:
    tree = model.tree_
    leaves, nodes = tree.children_left < 0, np.arange(tree.node_count)
    children = np.where(leaves, nodes, [tree.children_left, tree.children_right]).T
    columns, labels = np.maximum(tree.feature, 0), leaves.cumsum() - 1
    return Tree(columns, np.array(tree.threshold), children, labels, int(tree.max_depth))


def _gas(study: Study, count: int, rng: np.random.Generator) -> Nearest:
    units = grow_gas(study.points, study.crowds, count, rng)
    return Nearest(units, np.arange(len(units)))


METHODS: dict[str, Callable[[Study, int, np.random.Generator], Crisp | Fuzzy]] = {
    "segments": _segments,
    "kmeans": _kmeans,
    "fuzzy": _fuzzy,
    "hierarchical": _hierarchical,
    "tree": _tree,
    "gas": _gas,
}
