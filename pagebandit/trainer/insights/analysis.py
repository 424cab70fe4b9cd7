"""One analysis, from a sample of visits to all that is shown of it."""

from collections.abc import Sequence

import numpy as np

from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import Insights, Reach, Segment, Verdict
from pagebandit.model.explain.parts import Cuts
from pagebandit.model.explain.reported import Reported
from pagebandit.trainer.insights import findings, pairs, reach, segments
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.calibration import DatedPolicy, calibrate
from pagebandit.trainer.insights.comparisons import Comparer
from pagebandit.trainer.insights.patterns import Patterns, find_patterns
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.rules import find_rules, further_rules
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.treatment_residual import centred_with_holdout
from pagebandit.trainer.insights.variety import variety
from pagebandit.trainer.insights.verdicts import Judge

FEWEST_CONVERSIONS = 40  # and as many misses, before any pattern is looked for
RAREST_VALUE = 30  # visits
UNREPORTED = Reported()
TOO_EARLY = Reach(
    f"There is not enough data yet: the search begins at {FEWEST_CONVERSIONS} conversions, and as "
    "many misses."
)


def analyse(
    sample: Sample,
    step: int = 0,
    policies: Sequence[DatedPolicy] = (),
    reported: Reported = UNREPORTED,
) -> Insights:
    cuts = Cuts.of(sample.experiment, sample.contexts, RAREST_VALUE)
    conversions = int(sample.converted.sum())
    enough = min(conversions, len(sample) - conversions) >= FEWEST_CONVERSIONS
    pageless = Baseline.of(sample)
    centred, found = sample.centred, Patterns(pageless, pageless)
    if enough:
        # Later in a funnel, who arrives depends on their group, so the holdout is no fair match.
        centred = centred if step else centred_with_holdout(sample, cuts)
        found = find_patterns(sample, cuts, centred, pageless)

    comparer = Comparer(sample, step, reported)
    pinned = [finding for finding in found.preferences if finding.pinned]
    own_rules = find_rules(pinned, sample, cuts, comparer)
    features = sample.experiment.live_features
    favourites = {features[n]: a.favourites for n, a in reported.answers.items() if n in features}
    reported_fields = {
        field for own in favourites.values() for one in own for field in one.conditions or ()
    }
    ruled = segments.discovered([finding.lead for finding in found.preferences], cuts)
    keen = segments.discovered([finding.lead for finding in found.rates], cuts)
    found_parts = [finding.lead.part for finding in (*found.preferences, *found.rates)]
    declared = segments.declared(sample)
    values = segments.by_value(found_parts, reported_fields, cuts)
    # The rows of single values say all that a row for several values of one field could.
    joint = [segments.of_part(part, cuts) for _, part in own_rules if len(part) > 1]
    joint += [one for one in ruled + keen if len(one.conditions) > 1]
    audiences = segments.with_distinct(declared + values, joint)

    differs = np.zeros((len(audiences), len(sample.columns)), bool)
    if enough:
        preferences = Preferences(sample, centred, found.baseline)
        differs = segments.differing(audiences, sample, preferences)
    for lead in (finding.lead for finding in pinned):
        alike = [segments.alike(one.members, lead.members) for one in audiences]
        differs[alike, lead.column] = True
    rows = list(zip(audiences, differs, strict=True))
    # Single values come before the named segments, each of which may hold several.
    rows = rows[len(declared) :][: len(values)] + rows[1 : len(declared)]
    known = [(rule, cuts.members(part)) for rule, part in own_rules]
    rules = [rule for rule, _ in own_rules]
    rules += further_rules(known, rows, favourites, sample, comparer)
    rules.sort(key=lambda rule: (features[rule.feature], -rule.share))

    verdicts: Sequence[Verdict | None] = [None] * len(audiences)
    if step == 0:
        parts = declared[1:] + keen + segments.discovered(found.splits, cuts) if enough else []
        verdicts = Judge(sample, found.pageless, reported).verdicts(audiences, parts, ruled)

    return Insights(
        experiment=sample.experiment.name,
        step=None,
        visits=len(sample),
        conversions=conversions,
        sampled=False,
        segments=[
            Segment(
                name=audience.name,
                kind=audience.kind,
                description=describe(audience.conditions) or "all visitors",
                conditions=audience.conditions,
                visits=(visits := int(audience.members.sum())),
                share=visits / max(1, len(sample)),
                rate=float(sample.converted[audience.members].mean()) if visits else None,
                verdict=verdict,
                cells=comparer.cells(audience.members, row),
                variety=variety(audience.members, sample),
            )
            for audience, verdict, row in zip(audiences, verdicts, differs, strict=True)
        ],
        rules=rules,
        fields=findings.field_weights(
            sample, cuts, found.preferences, found.rates, reported_fields
        ),
        measure=sample.experiment.definition.optimize,
        pairs=pairs.heat_map(sample, found.baseline, found.pairs) if enough else [],
        calibration=calibrate(sample, policies),
        rules_reach=reach.of_rules(sample, cuts, centred, found.baseline) if enough else TOO_EARLY,
        pairs_reach=reach.of_pairs(sample, found.baseline) if enough else TOO_EARLY,
    )
