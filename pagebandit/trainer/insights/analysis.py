"""One analysis, from a sample of visits to all that is shown of it.

A forest looks for leads in each half of the visitors (`forest.py`). Each lead, each pair of
variants and each cell of the heat map is then tested against a model without it (`baseline.py`),
within one budget for errors (`budget.py`). Only what passes is called a rule, a segment, a pair or
a split.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.descriptions import describe
from pagebandit.model.insights import Insights, Reach, Segment, Verdict
from pagebandit.model.parts import Cuts
from pagebandit.trainer.insights import findings, pairs, reach, segments
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.calibration import Published, calibrate
from pagebandit.trainer.insights.findings import Finding
from pagebandit.trainer.insights.forest import Forest, Lead
from pagebandit.trainer.insights.luck import whole_luck
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.variety import variety
from pagebandit.trainer.insights.verdicts import Judge, settled_luck

FEWEST_CONVERSIONS = 40  # and as many misses, before any pattern is looked for
RAREST_VALUE = 30  # visits
TOO_EARLY = Reach(
    f"There is not enough data yet: the search begins at {FEWEST_CONVERSIONS} conversions, and as "
    "many misses."
)


class Patterns(Struct, frozen=True):
    baseline: Baseline
    # A split is about whatever pages its parts were served, so its baseline knows nothing of pages.
    pageless: Baseline
    rates: list[Finding] = []
    preferences: list[Finding] = []
    pairs: list[tuple[int, int]] = []
    splits: list[Lead] = []  # not checked yet


def analyse(sample: Sample, step: int = 0, policies: Sequence[Published] = ()) -> Insights:
    cuts = Cuts.of(sample.experiment, sample.contexts, RAREST_VALUE)
    conversions = int(sample.converted.sum())
    enough = min(conversions, len(sample) - conversions) >= FEWEST_CONVERSIONS
    pageless = Baseline.of(sample)
    # Later in a funnel, who arrives depends on their group, so the holdout is no fair comparison.
    luck = sample.luck if step else whole_luck(sample, cuts)
    found = Patterns(pageless, pageless)
    if enough:
        found = _patterns(sample, cuts, luck, pageless)

    leads = [finding.lead for finding in found.preferences]
    ruled = segments.discovered(leads, cuts)
    keen = segments.discovered([finding.lead for finding in found.rates], cuts)
    audiences = segments.distinct((declared := segments.declared(sample)) + ruled + keen)
    differs = np.zeros((len(audiences), len(sample.columns)), bool)
    if enough:
        differs = segments.differing(audiences, sample, Preferences(sample, luck, found.baseline))
    for lead in leads:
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
        rules=[findings.as_rule(finding, sample, cuts) for finding in found.preferences],
        fields=findings.field_weights(sample, cuts, found.preferences, found.rates),
        pairs=pairs.heat_map(sample, found.baseline, found.pairs) if enough else [],
        calibration=calibrate(sample, policies),
        rules_reach=reach.of_rules(sample, cuts, luck, found.baseline) if enough else TOO_EARLY,
        pairs_reach=reach.of_pairs(sample, found.baseline) if enough else TOO_EARLY,
    )


def _patterns(sample: Sample, cuts: Cuts, luck: Array, pageless: Baseline) -> Patterns:
    """Each kind of pattern could pass for another, so each is sought allowing for the others."""
    forests = [Forest(cuts, unseen) for unseen in (sample.checking, ~sample.checking)]
    baseline = pageless.knowing([sample.shown])
    leads = forests[0].likely_leads(np.ones(len(sample)), baseline)
    rates = findings.confirm_rates(leads, baseline)
    keen = [lead.members for lead in leads]
    baseline, pageless = baseline.knowing(keen), pageless.knowing(keen)
    if not sample.columns:
        return Patterns(baseline, pageless, rates)
    paired = pairs.find_pairs(sample, luck, baseline)
    with_pairs = Preferences(sample, luck, baseline.knowing(pairs.together(sample, paired)))
    preferences = findings.find_preferences(forests, with_pairs, sample)
    if paired and preferences:
        terms = [term for one in preferences for term in findings.terms(one.lead, sample)]
        paired = pairs.find_pairs(sample, luck, baseline.knowing(terms))
    splits = [one for f in forests for one in f.likely_leads(settled_luck(sample), pageless)]
    return Patterns(baseline, pageless, rates, preferences, paired, splits)
