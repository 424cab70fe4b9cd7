"""How large a pattern must be for these visits to show it, and what a smaller one would take.

Finding nothing says little where a learner has stopped trying the other pages.
"""

import math

import numpy as np
from scipy.special import ndtri

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Reach
from pagebandit.model.explain.parts import Cuts
from pagebandit.trainer.insights import findings, pairs
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.preferences import BORNE_OUT
from pagebandit.trainer.insights.sample import Sample

POWER = 0.8
WORTH_SEEING = 1.5  # as an odds ratio
HOPELESS = 10.0  # likewise; beyond it the figure would be a guess


def of_rules(sample: Sample, cuts: Cuts, centred: Array, baseline: Baseline) -> Reach | None:
    """For a middling variant, and half of the visitors, who are told apart by one field."""
    if not (sample.columns and (parts := cuts.simplest())):
        return None
    level = findings.rule_level(max(map(cuts.prior, parts)), sample)
    # A rule must pass both tests. The contrast of two halves has a quarter of the information.
    information = np.array([baseline.variances @ one**2 / 4 for one in (centred, sample.centred)])
    per_page = baseline.variances.mean() * _spreads(sample) / 4
    return _reach("A rule", np.array([[level], [BORNE_OUT]]), information, per_page)


def of_pairs(sample: Sample, baseline: Baseline) -> Reach | None:
    """For a middling pair."""
    if not (cells := pairs.across_features(sample)).any():
        return None
    information = pairs.estimates(sample, baseline)[1][None, cells] ** -2
    per_page = baseline.variances.mean() * np.outer(*[_spreads(sample)] * 2)[cells]
    return _reach("A pair", pairs.pair_levels(sample)[0][None, cells], information, per_page)


def _spreads(sample: Sample) -> Array:
    """(columns,): the variance of being shown, on a random page."""
    chances = 1 / np.bincount(sample.features)[sample.features]
    return np.asarray(chances * (1 - chances))


def _reach(subject: str, levels: Array, information: Array, per_page: Array) -> Reach:
    """`levels` and `information` are (tests, patterns). A random page adds `per_page` to each."""
    needed = (ndtri(POWER) - ndtri(levels)) ** 2
    smallest = float(np.median(np.sqrt(needed / (information + 1e-9)).max(axis=0)))
    lacking = (needed / math.log(WORTH_SEEING) ** 2 - information).max(axis=0) / per_page
    pages = int(float(f"{max(0.0, float(np.median(lacking))):.2g}"))
    ratio = math.exp(smallest) if smallest < math.log(HOPELESS) else None
    text = f"{subject} would hardly be found, however strong."
    if ratio:
        text = f"{subject} would usually be found if it changed the odds {ratio:.1f}-fold."
    if pages:
        text += (
            f" There is not enough data yet to see {WORTH_SEEING}-fold: that takes about "
            f"{pages:,} more visitors on random pages. "
            'With aim = "learn" they come sooner.'
        )
    return Reach(text, ratio, pages)
