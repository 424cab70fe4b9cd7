"""Variants that work together, or clash. No forest is needed: every pair is tested."""

import math
from itertools import combinations

import numpy as np
from scipy.special import logit

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Pair
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.contrast import WORTH_TESTING
from pagebandit.trainer.insights.sample import Sample

MOST_TESTED = 20  # the likeliest pairs; the budget is divided among all the same
MOST_MAPPED = 48  # variants in the heat map, the most explored; any pair that is found is added
LARGEST_ERROR = 1.0  # in log-odds, of a synergy that is shown


def find_pairs(sample: Sample, centred: Array, baseline: Baseline) -> list[tuple[int, int]]:
    """Columns. Each pair is allowed for before the next, or its echoes would be found too.

    `centred` includes the holdout's draw. The chances that it implies are allowed for, so a pair
    gets no credit for the visitors or the times that the policy chose for it.
    """
    shown, everyone = sample.shown, np.ones(len(sample), bool)
    untested, (either_way, leading) = across_features(sample), pair_levels(sample)
    # Between two features of two variants, four cells tell the same. The one that sells is named.
    appeal = 1e-4 * _tables(sample, sample.converted)[0] / (_tables(sample, everyone)[0] + 1)
    synergies, errors = estimates(sample, baseline)
    found: list[tuple[int, int]] = []
    for _ in range(MOST_TESTED):
        scores = np.where(untested, synergies / errors, 0)
        if not (worth := np.abs(scores) >= WORTH_TESTING).any():
            break
        levels = either_way + leading * (scores > 0)
        likeliest = np.where(worth, scores**2 / 2 + np.log(levels) + appeal, -np.inf).argmax()
        one, other = divmod(int(likeliest), len(scores))
        untested[one, other] = False
        pattern = np.sign(scores[one, other]) * (shown[:, one] & shown[:, other])
        chances = [shown[:, at] - centred[:, at] for at in (one, other)]
        besides = [*chances, chances[0] * chances[1]]
        if baseline.test(pattern, besides, everyone, levels[one, other]) is not None:
            found.append((one, other))
            baseline = baseline.knowing(together(sample, found[-1:]))
            synergies, errors = estimates(sample, baseline)
    return found


def pair_levels(sample: Sample) -> tuple[Array, Array]:
    """(columns, columns) twice: the level of a test either way, and what is added for working well.

    Each two features get as much of the budget. A learner explores around its best page, and a
    pair that works well enough is on that page, so their most shown pair gets more of it.
    """
    features = sample.features
    distinct = np.bincount(features, [not column.mirrors for column in sample.columns])
    each = budget.PAIRS / max(1, math.comb(np.count_nonzero(distinct), 2))
    visits = _tables(sample, np.ones(len(sample)))
    shares = visits[0] / np.maximum(visits.sum(axis=0), 1)
    leading, left = np.zeros_like(shares), np.ones_like(shares)
    for couple in combinations(np.unique(features), 2):
        cells = np.outer(*(features == feature for feature in couple))
        most = np.where(cells, shares, -1).argmax()
        leading.flat[most] = budget.LEADING_PAIR * shares.flat[most]
        left[cells] -= leading.flat[most]
    return each * left / (2 * np.outer(distinct[features], distinct[features])), each * leading


def together(sample: Sample, pairs: list[tuple[int, int]]) -> list[Array]:
    return [sample.shown[:, one] & sample.shown[:, other] for one, other in pairs]


def heat_map(sample: Sample, baseline: Baseline, found: list[tuple[int, int]]) -> list[Pair]:
    synergies, errors = estimates(sample, baseline)
    shown, columns = sample.shown.astype(np.float32), sample.columns
    visits = shown.T @ shown
    mapped = np.zeros(len(columns), bool)
    mapped[np.argsort(-np.square(sample.centred).sum(axis=0))[:MOST_MAPPED]] = True
    cells = np.argwhere(across_features(sample) & np.outer(mapped, mapped)).tolist()
    return [
        Pair(
            columns[one].feature,
            columns[one].variant,
            columns[other].feature,
            columns[other].variant,
            int(visits[one, other]),
            math.expm1(synergies[one, other])
            if (one, other) in found or errors[one, other] < LARGEST_ERROR
            else None,
            (one, other) in found,
        )
        for one, other in sorted({*map(tuple, cells), *found})
    ]


def across_features(sample: Sample) -> Array:
    """(columns, columns) bool: each pair of variants of different features, once."""
    return np.asarray(np.triu(sample.features[:, None] != sample.features))


def estimates(sample: Sample, baseline: Baseline) -> tuple[Array, Array]:
    """(columns, columns) twice: each pair's synergy in log-odds, and its standard error.

    It is the log odds ratio of a 2 × 2 table, less the one that the baseline expects.
    """
    visits = _tables(sample, np.ones(len(sample))) + 1
    won, expected = (_tables(sample, of) + 0.5 for of in (sample.converted, baseline.rates))
    both, first, second, neither = logit(won / visits) - logit(expected / visits)
    variances = 1 / (_tables(sample, baseline.variances) + 1e-3)
    return both - first - second + neither, np.sqrt(variances.sum(axis=0))


def _tables(sample: Sample, values: Array) -> Array:
    """(4, columns, columns): sums over the visits that showed both, the first, the second, neither.

    The holdout is left out, since the baseline gives it a rate of its own.
    """
    values = values * ~sample.held
    shown = sample.shown.astype(float)
    both, each = (shown.T * values) @ shown, values @ shown
    first, second = each[:, None] - both, each - both
    return np.stack([both, first, second, values.sum() - both - first - second]).clip(0)
