"""One analysis, from a sample of visits to all that is shown of it.

A forest looks for leads in half of the visitors (`forest.py`). Each lead, each pair of variants and
each cell of the heat map is then tested against a model without it (`baseline.py`), within one
budget for errors (`budget.py`). Only what passes is called a rule, a segment, a pair or a split.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.descriptions import describe
from pagebandit.model.insights import Insights, Segment, Verdict
from pagebandit.model.parts import Cuts
from pagebandit.trainer.insights import findings, pairs, segments
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.calibration import Published, calibrate
from pagebandit.trainer.insights.findings import Finding
from pagebandit.trainer.insights.forest import Forest, Lead
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.variety import variety
from pagebandit.trainer.insights.verdicts import Judge, holdout_luck

FEWEST_CONVERSIONS = 40  # and as many misses, before any pattern is looked for
RAREST_VALUE = 30  # visits


class Patterns(Struct, frozen=True):
    baseline: Baseline
    rates: list[Finding]
    preferences: list[Finding]
    pairs: list[tuple[int, int]]
    splits: list[Lead]  # not checked yet


def analyse(sample: Sample, step: int = 0, policies: Sequence[Published] = ()) -> Insights:
    cuts = Cuts.of(sample.experiment, sample.contexts, RAREST_VALUE)
    conversions = int(sample.converted.sum())
    enough = min(conversions, len(sample) - conversions) >= FEWEST_CONVERSIONS
    baseline = Baseline.of(sample)
    found = _patterns(sample, cuts, baseline) if enough else Patterns(baseline, [], [], [], [])

    leads = [finding.lead for finding in (*found.preferences, *found.rates)]
    audiences = segments.distinct(
        segments.declared(sample) + segments.discovered(leads, sample, cuts)
    )
    differs = np.zeros((len(audiences), len(sample.columns)), bool)
    if enough:
        differs = segments.differing(audiences, sample, found.baseline)
    for lead in leads[: len(found.preferences)]:
        differs[[segments.alike(one.members, lead.members) for one in audiences], lead.column] = (
            True
        )

    # Later in a funnel, who arrives depends on their group, so the holdout is no fair comparison.
    verdicts: Sequence[Verdict | None] = [None] * len(audiences)
    if step == 0:
        parts = segments.distinct(audiences[1:] + segments.discovered(found.splits, sample, cuts))
        verdicts = Judge(sample, found.baseline).verdicts(audiences, parts if enough else [])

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
    )


def _patterns(sample: Sample, cuts: Cuts, baseline: Baseline) -> Patterns:
    """Each kind of pattern could pass for another, so each is sought allowing for the others."""
    forest = Forest(cuts, np.flatnonzero(~sample.checking))
    leads = forest.likely_leads(np.ones(len(sample)), baseline)
    rates = findings.confirm_rates(leads, sample, baseline)
    baseline = baseline.knowing([lead.members for lead in leads])
    found = Patterns(baseline, rates, [], [], [])
    if not sample.columns:
        return found
    paired = pairs.find_pairs(sample, baseline)
    with_pairs = baseline.knowing(pairs.together(sample, paired))
    preferences = findings.find_preferences(forest, sample, with_pairs)
    if paired and preferences:
        terms = [term for one in preferences for term in findings.terms(one.lead, sample.shown)]
        paired = pairs.find_pairs(sample, baseline.knowing(terms))
    splits = forest.likely_leads(holdout_luck(sample), baseline)
    return replace(found, preferences=preferences, pairs=paired, splits=splits)
