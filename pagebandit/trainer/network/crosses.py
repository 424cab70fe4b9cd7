"""Interactions of two context fields (feature crosses), found by a score test.

A cross has a *cell* for each combination of two fields' values. Each cell has its own weight for
every contrast between variants, and one for its base rate. `cluster_prior.py` finds the cells that
have similar preferences.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Pages
from pagebandit.model.policy.encoding import Cross, Encoding, Ranks
from pagebandit.model.policy.network import sigmoid
from pagebandit.trainer.network.design_matrix import Pooled

# More of any of these finds more patterns, and slows every refit.
MOST_CROSSES, MOST_FIELDS, MOST_CELLS, MOST_WEIGHTS = 2, 6, 64, 300
NUMBER_GROUPS, MOST_GROUPS = 3, 10
FEWEST_CONVERSIONS = 150
FIRST_VARIANCE, SCREENED_VARIANCE = 0.2**2, 0.15**2
LEFT_FREE = 0.78  # the share of a table's noise that the terms in use have not fitted
# A cross is tried at this screening score, in standard deviations. Lower tries more in vain.
PROMISING = 2.0
# A cross needs these log Bayes factors, against the model without it, to enter and to stay. Lower
# bars gain sooner from a real cross, but many are tried and a false one adds much noise.
ENTERS, STAYS = 4.5, 3.5


def build(fields: tuple[int, int], encoding: Encoding, codes: list[Array], trials: Array) -> Cross:
    """Makes the cross of two fields. `codes` has the shape (fields, rows)."""
    one, other = (_groups(encoding, field, codes[field], trials) for field in fields)
    cells = one[:, None] * (other.max() + 1) + other
    count = cells.max() + 1
    shares = np.bincount(cells[codes[fields[0]], codes[fields[1]]], trials + 1e-9, count)
    table = np.eye(count) - shares / shares.sum()
    return Cross(fields, cells.astype(np.uint8), table.astype(np.float32))


def affordable(cross: Cross, features: list[int], sizes: tuple[int, ...]) -> list[int]:
    """The first of these features, as many as the cross has weights for."""
    weights = len(cross.table) * np.cumsum([sizes[feature] - 1 for feature in features])
    return features[: np.count_nonzero(weights <= MOST_WEIGHTS)]


def most_promising(
    encoding: Encoding,
    fields: list[int],
    codes: list[Array],
    pages: Pages,
    sizes: tuple[int, ...],
    pooled: Pooled,
) -> tuple[Cross, list[int]] | None:
    """A new cross of two `fields` and the features for it, by a score test on the misfit."""
    rates = sigmoid(pooled.logits)
    misfit, bend = pooled.won - pooled.trials * rates, pooled.trials * rates * (1 - rates)
    best, found = PROMISING, None
    for cross in _candidates(encoding, fields, codes, pooled.trials):
        cells = cross.cells[codes[cross.fields[0]], codes[cross.fields[1]]].astype(int)
        count = len(cross.table)
        excesses, variances = np.array(
            [
                _score(cells * size + variants, (count, size), misfit, bend)
                for variants, size in zip(pages.T, sizes, strict=True)
            ]
        ).T
        features = affordable(cross, np.argsort(-excesses / np.sqrt(variances)).tolist(), sizes)
        tastes = excesses[features].sum() / np.sqrt(variances[features].sum() + 1e-9)
        score = max(tastes, _level_score(cross, cells, misfit, bend)) if features else 0
        if score > best:
            best, found = score, (cross, features)
    return found


def _candidates(
    encoding: Encoding, fields: list[int], codes: list[Array], trials: Array
) -> Iterator[Cross]:
    taken = [cross.fields for cross in encoding.crosses]
    for pair in combinations(sorted(fields[:MOST_FIELDS]), 2):
        if pair not in taken:
            cross = build(pair, encoding, codes, trials)
            if len(cross.table) <= MOST_CELLS and all(
                cross.cells.std(axis=a).any() for a in (0, 1)
            ):
                yield cross


def _groups(encoding: Encoding, field: int, codes: Array, trials: Array) -> Array:
    """Each code's group: a number's thirds, or a category's commonest values and all the rest."""
    coder = encoding.coders[field]
    counts = np.bincount(codes, trials, len(coder.table))
    if isinstance(coder, Ranks):
        groups = (NUMBER_GROUPS * (counts.cumsum() - counts / 2) / (counts.sum() + 1)).astype(int)
    else:
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        groups = np.minimum(ranks, np.clip(np.count_nonzero(counts), 1, MOST_GROUPS) - 1)
    return np.unique(groups, return_inverse=True)[1]


def _score(index: Array, shape: tuple[int, int], misfit: Array, bend: Array) -> tuple[float, float]:
    """The score statistic of a (cells, variants) table less its expectation, and its variance.

    Each cell's own level is taken out first, so only differences between variants count.
    """
    pulls, curvatures = (
        np.bincount(index, column, shape[0] * shape[1]).reshape(shape) for column in (misfit, bend)
    )
    kept = 1 / (1 + SCREENED_VARIANCE * curvatures)
    weights = (curvatures * kept).sum(axis=1) + 1e-9
    levels = (pulls * kept).sum(axis=1) ** 2 / weights
    levels -= pulls.sum(axis=1) ** 2 / (curvatures.sum(axis=1) + 1e-9)
    found = (pulls**2 * SCREENED_VARIANCE * kept).sum() + levels.sum()
    freedom = (1 - kept).sum() - ((curvatures * kept * (1 - kept)).sum(axis=1) / weights).sum()
    freedom *= LEFT_FREE
    return float(found - freedom), float(2 * max(freedom, 0) * (1 - kept).max() + 1e-9)


def _level_score(cross: Cross, cells: Array, misfit: Array, bend: Array) -> float:
    """How far the cells' conversion rates stray from the model's, in standard deviations.

    Once nearly all visitors see one page, this is the only sign left of their preferences.
    """
    pulls, curvatures = (np.bincount(cells, column) for column in (misfit, bend))
    groups = [np.unique(cross.cells, axis=axis).shape[axis] for axis in (0, 1)]
    freedom = max(1, int(np.count_nonzero(curvatures)) - sum(groups) + 1)
    return float((np.sum(pulls**2 / (curvatures + 1)) - freedom) / np.sqrt(2 * freedom))
