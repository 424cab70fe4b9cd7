"""One analysis, from a sample of visits to all that is shown of it."""

from collections.abc import Sequence

import numpy as np

from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import Insights, Reach, Segment, Verdict
from pagebandit.model.explain.parts import Cuts
from pagebandit.trainer.insights import findings, pairs, reach, segments
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.calibration import Published, calibrate
from pagebandit.trainer.insights.patterns import Patterns, find_patterns
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.treatment_residual import centred_with_holdout
from pagebandit.trainer.insights.variety import variety
from pagebandit.trainer.insights.verdicts import Judge

FEWEST_CONVERSIONS = 40  # and as many misses, before any pattern is looked for
RAREST_VALUE = 30  # visits
TOO_EARLY = Reach(
    f"There is not enough data yet: the search begins at {FEWEST_CONVERSIONS} conversions, and as "
    "many misses."
)


def analyse(sample: Sample, step: int = 0, policies: Sequence[Published] = ()) -> Insights:
    cuts = Cuts.of(sample.experiment, sample.contexts, RAREST_VALUE)
    conversions = int(sample.converted.sum())
    enough = min(conversions, len(sample) - conversions) >= FEWEST_CONVERSIONS
    pageless = Baseline.of(sample)
    centred, found = sample.centred, Patterns(pageless, pageless)
    if enough:
        # Later in a funnel, who arrives depends on their group, so the holdout is no fair match.
        centred = centred if step else centred_with_holdout(sample, cuts)
        found = find_patterns(sample, cuts, centred, pageless)

    rules = [finding for finding in found.preferences if finding.pinned]
    ruled = segments.discovered([finding.lead for finding in found.preferences], cuts)
    keen = segments.discovered([finding.lead for finding in found.rates], cuts)
    audiences = segments.distinct((declared := segments.declared(sample)) + ruled + keen)
    differs = np.zeros((len(audiences), len(sample.columns)), bool)
    if enough:
        differs = segments.differing(
            audiences, sample, Preferences(sample, centred, found.baseline)
        )
    for lead in (rule.lead for rule in rules):
        alike = [segments.alike(one.members, lead.members) for one in audiences]
        differs[alike, lead.column] = True

    verdicts: Sequence[Verdict | None] = [None] * len(audiences)
    if step == 0:
        parts = declared[1:] + keen + segments.discovered(found.splits, cuts) if enough else []
        verdicts = Judge(sample, found.pageless).verdicts(audiences, parts, ruled)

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
                cells=segments.cells(audience, sample, row),
                variety=variety(audience.members, sample),
            )
            for audience, verdict, row in zip(audiences, verdicts, differs, strict=True)
        ],
        rules=[findings.as_rule(finding, sample, cuts) for finding in rules],
        fields=findings.field_weights(sample, cuts, found.preferences, found.rates),
        pairs=pairs.heat_map(sample, found.baseline, found.pairs) if enough else [],
        calibration=calibrate(sample, policies),
        rules_reach=reach.of_rules(sample, cuts, centred, found.baseline) if enough else TOO_EARLY,
        pairs_reach=reach.of_pairs(sample, found.baseline) if enough else TOO_EARLY,
    )
