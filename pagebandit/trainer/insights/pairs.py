"""Variants that work together, or clash. No forest is needed: every pair is tested."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.insights import Pair
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.sample import Sample

MOST_TESTED = 20  # the likeliest pairs; the budget is divided among all the same
MOST_MAPPED = 48  # variants in the heat map, the most explored; any pair that is found is added
LEAST_INFORMATION = 1.0  # below this a synergy's standard error is above 1 in log-odds


def find_pairs(sample: Sample, baseline: Baseline) -> list[tuple[int, int]]:
    """Columns. Each pair is allowed for before the next, or its echoes would be found too."""
    luck, everyone = sample.luck, np.ones(len(sample), bool)
    untested = _across_features(sample)
    distinct = np.array([not column.mirrors for column in sample.columns])
    level = budget.PAIRS / max(1, 2 * untested[np.ix_(distinct, distinct)].sum())
    # Between two features of two variants, four cells tell the same. The one that sells is named.
    shown = sample.shown.astype(np.float32)
    appeal = 1e-4 * ((shown.T * sample.converted) @ shown) / (shown.T @ shown + 1)
    found: list[tuple[int, int]] = []
    for _ in range(MOST_TESTED):
        responses, information = _screen(sample, baseline)
        scores = np.where(untested, responses / np.sqrt(information + 0.25), 0)
        one, other = divmod(int((np.abs(scores) + appeal * untested).argmax()), len(scores))
        if abs(scores[one, other]) < 2:
            break
        untested[one, other] = False
        pattern = np.sign(scores[one, other]) * luck[:, one] * luck[:, other]
        if baseline.test(pattern, [luck[:, one], luck[:, other]], everyone, level) is not None:
            found.append((one, other))
            baseline = baseline.knowing(together(sample, found[-1:]))
        elif abs(scores[one, other]) < 4:
            break
    return found


def together(sample: Sample, pairs: list[tuple[int, int]]) -> list[Array]:
    return [sample.shown[:, one] & sample.shown[:, other] for one, other in pairs]


def heat_map(sample: Sample, baseline: Baseline, found: list[tuple[int, int]]) -> list[Pair]:
    responses, information = _screen(sample, baseline)
    # One Newton step from no synergy, shrunk a little.
    synergies = np.expm1((responses / (information + LEAST_INFORMATION)).clip(-3, 3))
    shown, columns = sample.shown.astype(np.float32), sample.columns
    visits = shown.T @ shown
    mapped = np.zeros(len(columns), bool)
    mapped[np.argsort(-np.square(sample.luck).sum(axis=0))[:MOST_MAPPED]] = True
    cells = np.argwhere(_across_features(sample) & np.outer(mapped, mapped)).tolist()
    return [
        Pair(
            columns[one].feature,
            columns[one].variant,
            columns[other].feature,
            columns[other].variant,
            int(visits[one, other]),
            float(synergies[one, other])
            if (one, other) in found
            or (visits[one, other] and information[one, other] > LEAST_INFORMATION)
            else None,
            (one, other) in found,
        )
        for one, other in sorted({*map(tuple, cells), *found})
    ]


def _across_features(sample: Sample) -> Array:
    """(columns, columns) bool: each pair of variants of different features, once."""
    features = np.array([column.feature_slot for column in sample.columns])
    return np.asarray(np.triu(features[:, None] != features))


def _screen(sample: Sample, baseline: Baseline) -> tuple[Array, Array]:
    """(columns, columns) twice: the score of each pair's term, and its variance."""
    luck, squares = sample.luck, sample.luck**2
    return (luck.T * baseline.residuals) @ luck, (squares.T * baseline.variances) @ squares
