"""The search for patterns of every kind.

A forest looks for leads in each half of the visitors (`forest.py`). Each lead and each pair of
variants is then tested against a model without it (`baseline.py`), within one budget for errors
(`budget.py`). Only what passes is called a rule, a segment or a pair.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.explain.parts import Cuts
from pagebandit.trainer.insights import findings, pairs
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.findings import Finding
from pagebandit.trainer.insights.forest import Forest, Lead
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.verdicts import settled_centred


class Patterns(Struct, frozen=True):
    baseline: Baseline
    # A split is about whatever pages its parts were served, so its baseline knows nothing of pages.
    pageless: Baseline
    rates: list[Finding] = []
    preferences: list[Finding] = []
    pairs: list[tuple[int, int]] = []
    splits: list[Lead] = []  # which `verdicts.py` checks


def find_patterns(sample: Sample, cuts: Cuts, centred: Array, pageless: Baseline) -> Patterns:
    """Each kind of pattern could pass for another, so each is sought allowing for the others."""
    forests = [Forest(cuts, unseen) for unseen in (sample.checking, ~sample.checking)]
    baseline = pageless.knowing([sample.shown])
    leads = forests[0].likely_leads(np.ones(len(sample)), baseline)
    rates = findings.confirm_rates(leads, baseline)
    keen = [lead.members for lead in leads]
    baseline, pageless = baseline.knowing(keen), pageless.knowing(keen)
    if not sample.columns:
        return Patterns(baseline, pageless, rates)
    paired = pairs.find_pairs(sample, centred, baseline)
    with_pairs = Preferences(sample, centred, baseline.knowing(pairs.together(sample, paired)))
    preferences = findings.find_preferences(forests, with_pairs, sample)
    if paired and preferences:
        terms = [term for one in preferences for term in findings.terms(one.lead, sample)]
        paired = pairs.find_pairs(sample, centred, baseline.knowing(terms))
    splits = [one for f in forests for one in f.likely_leads(settled_centred(sample), pageless)]
    return Patterns(baseline, pageless, rates, preferences, paired, splits)
