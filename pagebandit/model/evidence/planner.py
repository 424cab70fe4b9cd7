"""The evidence plan: turns the open questions into a holdout's share and probes.

It depends on the tallies alone, so a restart changes nothing.
"""

from collections.abc import Iterator, Mapping
from statistics import NormalDist

from msgspec import Struct

from pagebandit.model.evidence.estimates import Estimates, FeatureEstimate, by_segment
from pagebandit.model.evidence.questions import (
    APPETITES,
    SMALLEST_SHARE,
    Question,
    Questions,
    may_probe,
)
from pagebandit.model.experiment.experiment import (
    FIRST_HOLDOUT,
    HOLDOUT_SHARES,
    Experiment,
    nearest_holdout,
)
from pagebandit.model.experiment.exploration import Exploration
from pagebandit.model.policy.probes import Plan, Probe
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import (
    ARM,
    CONTRASTS,
    CONTROLS,
    DESIGN,
    FIRST_DESIGN,
    MIX,
    PREDICTED,
    Tally,
    negated,
    total,
)
from pagebandit.model.stats.tallying import Part
from pagebandit.model.times import DAY

STANDING_HOLDOUT = 0.05  # the least, where guardrails or rival groups are compared with it
# A plan is due again when the visits have grown by this share. Planning more often closes questions
# a little sooner, and takes more of the trainer's time.
GROWTH, FEWEST_NEW_VISITS = 0.04, 100
# With `aim = "learn"`. A pair of variants shows only in pages that the learner would not choose, so
# this share is random until there are conversions enough to have shown a pair that matters.
PAIRS_SHARE, PAIRS_CONVERSIONS = 0.2, 4000
# The probability of a taste from which it is followed up.
SUSPECTED = {"balanced": 0.8, "learn": 0.4}
# A learner that acts on a taste stops collecting the evidence for it. So a taste is also pursued
# where this share of visits was personalised, unless its probability has fallen below the second.
PERSONALISED, RULED_OUT = 0.3, 0.15
_PLANNED_BY = {
    ARM,
    *(name.kind for name in (CONTRASTS, DESIGN, FIRST_DESIGN, CONTROLS, MIX, PREDICTED)),
}


class Knowledge(Struct, frozen=True):
    """What the report will say once today's visits have settled, as far as can be told."""

    everyone: Tally  # the groups' results and the contrasts, unsettled visits included
    segments: Mapping[str, Tally]  # as `Estimates` takes them


def first_recent_day(now: float, window: float) -> float:
    """The start of the first day that has not wholly settled."""
    return (now - window) // DAY * DAY


def knowledge(
    experiment: Experiment,
    totals: Mapping[tuple[int, str], Tally],
    recent: Mapping[Part, Mapping[int, Tally]],
) -> Knowledge:
    """`totals` are the report's. `recent` has everyone's periods from `first_recent_day` on.

    Waiting for visits to settle would keep every question open a day too long. So the recent days
    count with what they have done so far, in place of the part of them that has settled.
    """
    settled = (Part.RESULTS, Part.EFFECTS)
    parts = [totals.get((part, EVERYONE), {}) for part in settled]
    for part, periods in recent.items():
        parts += map(negated, periods.values()) if part in settled else periods.values()
    used = ({name: t for name, t in one.items() if name.kind in _PLANNED_BY} for one in parts)
    return Knowledge(total(used), by_segment(experiment, totals))


def is_due(visits_at_last_plan: float, visits: float) -> bool:
    """Before the first plan, pass minus infinity."""
    return abs(visits - visits_at_last_plan) >= max(FEWEST_NEW_VISITS, GROWTH * visits_at_last_plan)


def needs_plan(experiment: Experiment) -> bool:
    return experiment.sizes_holdout or may_probe(experiment)


def make_plan(experiment: Experiment, known: Knowledge, now: float) -> Plan:
    definition, probing = experiment.definition, may_probe(experiment)
    revenue = definition.optimize == "revenue"
    estimates = Estimates(known.everyone, experiment, revenue, known.segments if probing else None)
    questions = Questions(experiment, known.everyone, estimates, now)
    learning = probing and definition.aim == "learn"
    probes: list[Probe] = []
    for f, feature in estimates.features.items() if probing else ():
        shares = _shares(questions.of_feature(f), feature, experiment.features[f].control)
        more = [*_taste_probes(questions, f, feature, definition.aim)]
        for slot, share in [*more, *(_runner_up_probes(questions, f, feature) if learning else ())]:
            shares[slot] = max(share, shares.get(slot, 0.0))
        probes += [Probe(f, s, share) for s, share in shares.items()]
    random_share = 0.0
    if learning and definition.exploration == Exploration():
        random_share = PAIRS_SHARE / max(1.0, questions.conversions / PAIRS_CONVERSIONS) ** 2
    holdout = _holdout(questions.of_lift(), experiment) if experiment.sizes_holdout else None
    return Plan(holdout, tuple(probes), random_share, seed=round(questions.conversions))


def _holdout(question: Question, experiment: Experiment) -> float:
    standing = experiment.definition.guardrails or len(experiment.definition.groups) > 1
    share = FIRST_HOLDOUT if question.status == "early" else question.share
    return nearest_holdout(max(share, STANDING_HOLDOUT if standing else HOLDOUT_SHARES[0]))


def _shares(question: Question, feature: FeatureEstimate, control: int) -> dict[int, float]:
    """By variant slot. The learner shows the control by itself about as often as it may be the
    better one. The rival's probe costs nothing where the learner agrees, and covers the visitors
    for whom it does not."""
    if not question.share or question.rival is None:
        return {}
    explored = NormalDist(*feature.gap(question.rival, control)).cdf(0.0)
    missing = max(SMALLEST_SHARE / 2, (question.share - explored) / max(0.5, 1 - explored))
    return {control: missing, question.rival: question.share}


def _taste_probes(
    questions: Questions, f: int, feature: FeatureEstimate, aim: str
) -> Iterator[tuple[int, float]]:
    """For every variant, while it is likely but not yet shown that tastes differ."""
    slots = questions.servable(f)
    bar = RULED_OUT if feature.personalised > PERSONALISED else SUSPECTED[aim]
    if feature.may_depend > bar and not feature.surely_depends:
        yield from ((slot, APPETITES[aim].largest_probe / len(slots)) for slot in slots)


def _runner_up_probes(
    questions: Questions, f: int, feature: FeatureEstimate
) -> Iterator[tuple[int, float]]:
    """For the best two variants, while the second may be the better by a margin that matters."""
    slots = sorted(questions.servable(f), key=lambda slot: -feature.posterior.mean[slot])[:2]
    if feature.leader is not None and len(slots) == 2:
        gap, error = feature.gap(*slots)
        if questions.worth / 2 < error and gap < 2.5 * error:
            yield from ((slot, APPETITES["learn"].largest_probe) for slot in slots)
