"""The evidence that a source's visits are made up. Many visits alone are none.

The hypothesis is that the source is a shared address: its visitors may have an event far more often
than others do, and may have tastes of their own, but only within the bounds of a `Tolerance`. The
evidence against that is a mixture's likelihood over the best likelihood within the bounds. This
ratio may be looked at any number of times: an honest source ever reaches odds of K to 1, for one
split, with a chance of at most 1 / K (Wasserman, Ramdas and Balakrishnan, "Universal inference",
2020). A source that is well inside the bounds, as nearly all are, practically never does.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from pagebandit.model.credit import source_counts
from pagebandit.model.credit.source_counts import (
    ALL_VISITS,
    FEWEST_HITS,
    IN_HOLDOUT,
    MOST_WEIGHT,
    Rate,
    SourceCounts,
    Split,
)
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.experiment.experiment import Experiment

VERDICT_ODDS = 1000
# A guardrail waits for sources that have reached these odds, which takes two events of two.
SUSPICION_ODDS, SUSPICION_HITS = 2, 2
# The others' rates are uncertain, and are taken this many standard errors in the source's favour.
BENEFIT = 2.0
# With less keyless traffic than this beside it, a source may be a proxy that carries all of the
# site's, and visits made with a key say little about how browsers behave.
FEWEST_OTHERS = 5 * MOST_WEIGHT
LONE_CEILING = 0.9
# An event that is rarer than this for others, on every page, does not depend on the page for them.
NEGLIGIBLE_RATE = 0.01


class Tolerance(NamedTuple):
    """How far an honest source's rate on some pages may go."""

    always: float  # times the others' rate there is honest, whatever it does on the other pages
    taste: float  # times its own rate elsewhere, and further if the others differ that way too
    ceiling: float  # and at most this rate, or `taste` times the others'


# Wider bounds keep more honest traffic, and let each hostile address get away with more.
SET_ASIDE = Tolerance(always=3, taste=4, ceiling=0.5)
DOUBTED = Tolerance(always=1, taste=1.5, ceiling=1)


class SourceFinding(Struct, frozen=True):
    log_odds: float
    split: Split
    own: tuple[Rate, Rate]
    usual: Rate  # the others', in the split's first part

    def text(self, experiment: Experiment) -> str:
        (event, cell, outside), (inside, rest) = self.split, self.own
        did = {DISPLAY: "never displayed the page", experiment.definition.goal: "converted"}
        if cell == ALL_VISITS:
            where = ""
        elif cell == IN_HOLDOUT:
            where = " outside the holdout" if outside else " in the holdout"
        else:
            feature = experiment.features[cell >> 8]
            variant = feature.variants[cell & 255].name
            where = f" {'without' if outside else 'with'} {feature.name} = {variant}"
        elsewhere = f", and on {rest.hits:,.0f} of {rest.trials:,.0f} others" if rest.trials else ""
        return (
            f"It {did.get(event, f'sent {event}')} on {inside.hits:,.0f} of {inside.trials:,.0f} "
            f"visits{where}{elsewhere}. Other visitors{where} did so on "
            f"{self.usual.hits / max(self.usual.trials, 1):.1%}."
        )


class Suspect:
    """One source, beside all the others."""

    def __init__(self, counts: SourceCounts, pool: SourceCounts, keyed: SourceCounts) -> None:
        """`pool` is the weighted sum over all keyless sources, this one included."""
        self._counts, self._others = counts, SourceCounts()
        source_counts.add(self._others, pool)
        source_counts.add(self._others, counts, -source_counts.weight(counts))
        self._lone = source_counts.decided(self._others) < FEWEST_OTHERS
        source_counts.add(self._others, keyed)

    def finding(
        self,
        events: Iterable[str],
        tolerance: Tolerance,
        odds: float = VERDICT_ODDS,
        fewest_hits: int = FEWEST_HITS,
    ) -> SourceFinding | None:
        """The strongest evidence in any of these events, if it reaches the odds."""
        findings = [
            self._tested(split, tolerance)
            for event in events
            for split in source_counts.splits(self._counts, event, fewest_hits)
        ]
        best = max(findings, key=lambda found: found.log_odds, default=None)
        return best if best and best.log_odds >= math.log(odds) else None

    def _tested(self, split: Split, tolerance: Tolerance) -> SourceFinding:
        own, (usual, usual_rest) = split.rates(self._counts), split.rates(self._others)
        high, low = _wilson(usual, BENEFIT), _wilson(usual_rest, -BENEFIT)
        ratio = tolerance.taste * max(1.0, high / max(low, 1e-6 if self._lone else NEGLIGIBLE_RATE))
        ceiling = max(tolerance.ceiling, tolerance.taste * high, LONE_CEILING * self._lone)
        if split.event == DISPLAY:  # a whole office may block the tag, which favours no page
            ceiling = 1.0
        return SourceFinding(
            log_odds(*own, tolerance.always * high, ratio, ceiling), split, own, usual
        )


def log_odds(inside: Rate, rest: Rate, always: float, ratio: float, ceiling: float) -> float:
    """Against rates p and q with p <= `always`, or else p <= `ceiling` and p <= `ratio` * q."""
    p, q = inside.hits / inside.trials, rest.hits / rest.trials if rest.trials else 1.0
    if p <= max(always, min(ceiling, ratio * q)):
        return -math.inf
    tied = p
    if p > ratio * q:
        # The likeliest p on the line p = ratio * q is a root of a quadratic (Farrington and
        # Manning, 1990), written so that nothing cancels when the ratio is large.
        hits, trials = inside.hits + rest.hits, inside.trials + rest.trials
        b = ratio * (inside.trials + rest.hits) + inside.hits + rest.trials
        tied = 2 * ratio * hits / (b + math.sqrt(max(0.0, b * b - 4 * ratio * trials * hits)))
    tied = min(tied, ceiling)
    honest = max(
        _log_likelihood(inside, tied) + _log_likelihood(rest, max(q, tied / ratio)),
        _log_likelihood(inside, always) + _log_likelihood(rest, q),
    )
    return (
        _log_mixture(inside, inside.hits == inside.trials)
        + _log_mixture(rest, not rest.hits)
        - honest
    )


def _log_likelihood(rate: Rate, chance: float) -> float:
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return rate.hits * math.log(chance) + (rate.trials - rate.hits) * math.log1p(-chance)


def _log_mixture(rate: Rate, pure: bool) -> float:
    """Half of the prior is Jeffreys's. The other half is on "always", or for the rest on "never",
    as a script behaves; `pure` is whether the data fit that."""
    hits, trials = rate
    jeffreys = math.lgamma(hits + 0.5) + math.lgamma(trials - hits + 0.5) - math.lgamma(trials + 1)
    jeffreys -= math.log(math.pi)
    return (math.log1p(math.exp(jeffreys)) if pure else jeffreys) - math.log(2)


def _wilson(rate: Rate, z: float) -> float:
    """Wilson's upper bound on a rate, or with a negative `z` the lower."""
    hits, trials = rate
    spread = hits * (trials - hits) / trials if trials else 0.0
    return (hits + z * z / 2 + z * math.sqrt(spread + z * z / 4)) / (trials + z * z)
