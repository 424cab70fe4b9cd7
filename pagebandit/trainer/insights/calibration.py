"""Do the scores come true? Each visit is scored by a policy that cannot have learned from it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Bin, Calibration, Estimate
from pagebandit.model.policy.policy import Policy
from pagebandit.trainer.insights.sample import Sample

MOST_BINS, CONVERSIONS_PER_BIN = 10, 25
FEWEST_CONVERSIONS = 10
MOST_VISITS = 50_000


class DatedPolicy(Struct, frozen=True):
    at: float
    group: str
    policy: Policy


def calibrate(sample: Sample, policies: Sequence[DatedPolicy]) -> Calibration | None:
    """`policies` are one group's, oldest first. The later half of its visits tell of it today."""
    if not policies:
        return None
    rows = np.flatnonzero(sample.settled & (sample.groups == policies[0].group))
    rows = rows[len(rows) // 2 :][-MOST_VISITS:]
    latest = np.searchsorted([published.at for published in policies], sample.seen[rows]) - 1
    rates, spends = np.full((2, len(sample)), np.nan)
    for index in np.unique(latest[latest >= 0]):
        its = rows[latest == index]
        contexts = [sample.contexts[row] for row in its.tolist()]
        if prediction := policies[index].policy.predict(contexts, sample.pages[its]):
            rates[its] = prediction.rates
            spends[its] = np.nan if prediction.spend is None else prediction.spend
    scored, valued = ~np.isnan(rates), ~np.isnan(spends)
    converted = sample.converted[scored]
    if min(converted.sum(), len(converted) - converted.sum()) < FEWEST_CONVERSIONS:
        return None
    return Calibration(
        visits=len(converted),
        rate=[Bin(len(y), p, _rate(y)) for p, y in _bins(rates[scored], converted)],
        spend=[
            Bin(len(y), p, _mean(y)) for p, y in _bins(spends[valued], sample.labels.values[valued])
        ],
        auc=float(roc_auc_score(converted, rates[scored])),
    )


def _bins(scores: Array, outcomes: Array) -> list[tuple[float, Array]]:
    """The mean score and the outcomes of about equally many visits each. Ties stay together."""
    if (conversions := np.count_nonzero(outcomes)) < FEWEST_CONVERSIONS:
        return []
    count = int(np.clip(conversions // CONVERSIONS_PER_BIN, 1, MOST_BINS))
    bins = np.quantile(scores, np.arange(1, count) / count).searchsorted(scores)
    return [(float(scores[bins == at].mean()), outcomes[bins == at]) for at in np.unique(bins)]


def _rate(converted: Array) -> Estimate:
    interval = binomtest(int(converted.sum()), len(converted)).proportion_ci(method="wilson")
    return Estimate(float(converted.mean()), float(interval.low), float(interval.high))


def _mean(values: Array) -> Estimate:
    mean, margin = float(values.mean()), float(1.96 * values.std() / np.sqrt(len(values)))
    return Estimate(mean, max(0.0, mean - margin), mean + margin)
