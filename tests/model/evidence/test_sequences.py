"""The intervals against values from outside them, and against seeded runs without any effect."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from pagebandit.model.evidence.assisted_lift import LIFT_TEST
from pagebandit.model.evidence.estimates import EFFECT_TEST
from pagebandit.model.evidence.sequences import Trial, read


@pytest.mark.parametrize("error", [0.02, 0.06, 0.1])
def test_at_the_boundary_the_mixed_likelihood_ratio_is_one_over_the_level(error):
    seen = EFFECT_TEST.boundary(error**2, 0.05) * error
    mixture = stats.norm(EFFECT_TEST.centre, EFFECT_TEST.spread)
    mixed, _ = integrate.quad(
        lambda effect: stats.norm.pdf(seen, effect, error) * mixture.pdf(effect),
        seen - 10 * error,
        seen + 10 * error,
    )
    assert mixed / stats.norm.pdf(seen, 0, error) == pytest.approx(20, rel=1e-3)


def test_z_is_that_of_the_binomial_likelihood_ratio():
    found = read([Trial(1000, 927, math.log(9))], EFFECT_TEST)
    statistic, _ = stats.power_divergence([927, 73], [900, 100], lambda_="log-likelihood")
    assert found.z == pytest.approx(math.sqrt(statistic), rel=0.005)
    assert found.estimate == pytest.approx(math.log(927 / 73 / 9), rel=0.005)


@given(st.floats(0.1, 1e6), st.floats(0, 1), st.floats(-7, 7))
def test_any_trial_gives_an_ordered_interval_whose_verdict_is_that_of_its_z(count, share, offset):
    found = read([Trial(count, count * share, offset)], EFFECT_TEST)
    assert -math.inf < found.low < found.estimate < found.high < math.inf
    if abs(found.z - found.boundary) > 0.01:
        assert (found.verdict == "higher") == (found.z > found.boundary)


def test_the_information_that_is_asked_for_is_enough_with_average_luck():
    first = Trial.like(0.1, 0.1**2, 0.5)
    more = read([first], EFFECT_TEST).information_needed(0.2, margin=0.0)
    after = read([first, Trial.like(0.2, 1 / more, 0.5)], EFFECT_TEST)
    assert after.z == pytest.approx(read([first], EFFECT_TEST).boundary, rel=0.01)


@pytest.mark.parametrize(
    ("test", "variants"), [(EFFECT_TEST, 2), (EFFECT_TEST, 3), (EFFECT_TEST, 6), (LIFT_TEST, 2)]
)
def test_equal_variants_looked_at_for_200_000_visits_seldom_get_a_verdict(test, variants):
    """An even split is the worst case: the plan gives up on most such questions far sooner."""
    rng, rate, test = np.random.default_rng(0), 0.05, test.among(variants - 1)
    visits = np.unique(np.geomspace(100, 200_000, 300) // 100) * 100 // variants
    new = np.diff(visits, prepend=0).astype(int)[:, None]
    won = rng.binomial(new, rate, (3000, len(visits), variants)).cumsum(axis=1)
    own, control = won[..., 1:], won[..., :1]
    mean = (own + control) / 2 + 1e-9
    deviance = 2 * (special.rel_entr(own, mean) + special.rel_entr(control, mean)) / (1 - rate)
    z = np.sign(own - control) * np.sqrt(deviance.clip(0)) * (own + control >= 10)
    better, worse = (
        np.array([[test.boundary(2 * (1 - rate) / (n * rate), level)] for n in visits])
        for level in (test.better, test.worse)
    )
    assert 0.02 < ((z > better) | (z < -worse)).any(axis=(1, 2)).mean() <= 0.05
