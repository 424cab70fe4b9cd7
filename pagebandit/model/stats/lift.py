"""Compares groups per visitor, by inverse propensity weights or by overlap weights.

The weights keep a change in the groups' shares from biasing the comparison. Overlap weights are
from Li, Morgan and Zaslavsky (2018). An *arm* is one group during one *split*, or set of shares.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations

import msgspec
import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats.intervals import ALPHA, Side, compare
from pagebandit.model.stats.report import Comparison, Lift
from pagebandit.model.stats.tally import (
    ARM,
    BUYERS,
    CONVERSIONS,
    EVENT,
    REVENUE,
    REVENUE_SQUARED,
    UNVERIFIED,
    VALUE,
    VISITORS,
    VISITS,
    WIDTH,
    Name,
    Tally,
)

AUTOMATIC = "auto"  # begins the name of a split that the evidence plan chose
# By arm: (..., 4) visitors, those with an outcome, and the outcomes' sum and sum of squares.
Measure = Mapping[Name, Array]
PEOPLE, HITS, SUM, SQUARES = range(4)
_CONVERSIONS = np.array([VISITORS, BUYERS, BUYERS, BUYERS])
_REVENUE = np.array([VISITORS, BUYERS, REVENUE, REVENUE_SQUARED])
# For each field of a side: the column of a measure that it adds up, and the power of the weight.
_SOURCES = np.array(
    Side(visitors=PEOPLE, hits=HITS, w=PEOPLE, ww=PEOPLE, wy=SUM, wwy=SUM, wwyy=SQUARES)
)
_POWERS = np.array(Side(visitors=0, hits=0, w=1, ww=2, wy=1, wwy=2, wwyy=2))


def split_of(experiment: Experiment, holdout: float) -> str:
    """Names the shares of all groups, and whether the holdout's was automatic."""
    groups = experiment.groups_with(holdout)
    shares = {group.name: round(group.share, 9) for group in groups if group.share}
    mark = AUTOMATIC if experiment.sizes_holdout else ""
    return mark + msgspec.json.encode(shares, order="sorted").decode()


@lru_cache(maxsize=1024)
def shares_of(split: str) -> dict[str, float]:
    return msgspec.json.decode(split.removeprefix(AUTOMATIC), type=dict[str, float])


def is_automatic(measure: Measure) -> bool:
    """Whether any of its visitors came under an automatic holdout."""
    return any(name.split.startswith(AUTOMATIC) for name in measure)


def over_steps(sums: Array) -> Array:
    """Sums (..., steps, columns) over the steps.

    A funnel credits a sale to every step, so its totals are counted by visitor instead.
    """
    whole: Array = sums.sum(axis=-2)
    if sums.shape[-2] > 1:
        whole[..., [VISITS, CONVERSIONS, VALUE]] = whole[..., [VISITORS, BUYERS, REVENUE]]
        whole[..., UNVERIFIED] = sums[..., UNVERIFIED].max(axis=-1)
    return whole


def arms(tally: Tally) -> dict[Name, Array]:
    """Each arm's sums over all steps."""
    return {name: over_steps(table.sums) for name, table in tally.items() if name.kind == ARM}


def all_arms(tally: Tally) -> Array:
    return np.asarray(sum(arms(tally).values(), np.zeros(WIDTH)))


def conversions(tally: Tally) -> Measure:
    return {name: sums[..., _CONVERSIONS] for name, sums in arms(tally).items()}


def revenue(tally: Tally) -> Measure:
    return {name: sums[..., _REVENUE] for name, sums in arms(tally).items()}


def event(tally: Tally, which: str) -> Measure:
    found = {}
    for name, sums in arms(tally).items():
        table = tally.get(Name(EVENT, name.split, name.group, which))
        had = max(0.0, table.sums.sum()) if table else 0.0
        found[name] = np.array([sums[VISITORS], had, had, had])
    return found


def side_sums(measure: Measure, group: str | None = None, against: str = HOLDOUT) -> Array:
    """(2, ..., fields of `Side`): the sums of `group` and of the baseline `against`.

    Without a `group`, all other groups are pooled. Visitors who came while either side had no share
    are left out, since they have nobody to be compared with. Each visitor is weighted by one over
    their group's share. An automatic holdout shrinks so far that those weights would swamp the
    rest, so there each visitor gets the other side's share instead (overlap weights).
    """
    shape = next((sums.shape[:-1] for sums in measure.values()), ())
    sums = np.zeros((2, *shape, len(Side._fields)))
    overlap = is_automatic(measure)
    for name, columns in measure.items():
        shares = shares_of(name.split)
        base = shares.get(against, 0.0)
        share = shares.get(group, 0.0) if group else 1 - base
        baseline = name.group == against
        if share > 0 and base and (baseline or group in (None, name.group)):
            own, other = (base, share) if baseline else (share, base)
            weight = other / (own + other) if overlap else 1 / own
            sums[int(baseline)] += columns[..., _SOURCES] * weight**_POWERS
    return sums


def sides(measure: Measure, group: str | None = None, against: str = HOLDOUT) -> tuple[Side, Side]:
    side, baseline = side_sums(measure, group, against).tolist()
    return Side(*side), Side(*baseline)


def lift(measure: Measure, outcomes: str = "conversions") -> Lift:
    """The lift of all other groups together over the holdout."""
    if measure and not any(HOLDOUT in shares_of(name.split) for name in measure):
        return Lift(reason="there is no holdout to compare with")
    return compare(*sides(measure), outcomes=outcomes)


def unweighted(measure: Measure) -> Side:
    """The visitors of all groups together."""
    sums = sum(measure.values(), np.zeros(4))
    return Side(*sums[_SOURCES].tolist())


def comparisons(tally: Tally, experiment: Experiment) -> list[Comparison]:
    """Compares every pair of groups, with a Bonferroni correction for the number of pairs."""
    if len(experiment.definition.groups) < 2:
        return []
    pairs = list(combinations([group.name for group in experiment.groups if group.share], 2))
    alpha, converted, spent = ALPHA / len(pairs), conversions(tally), revenue(tally)
    return [
        Comparison(
            group,
            against,
            compare(*sides(converted, group, against), alpha=alpha),
            compare(*sides(spent, group, against), alpha=alpha, outcomes="order values"),
        )
        for against, group in pairs
    ]
