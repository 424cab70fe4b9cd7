"""Levels, tallies and spreads, each against a plain calculation."""

import numpy as np
import pytest
from scipy.stats import norm

from pagebandit.model.policy.encoding import Encoding
from pagebandit.model.policy.network import Body
from pagebandit.trainer.network import spreads
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.design_matrix import matrix_of
from pagebandit.trainer.network.levels import DAY, MOST_STRETCHES, Levels


def test_a_visit_takes_its_stretchs_level_and_every_earlier_jump():
    periods, design = Levels(cuts=(10.0, 20.0), jumps=(15.0,)).periods(np.array([3, 10, 15, 99]))
    assert design[periods].tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 1, 0], [1, 0, 0, 1]]


@pytest.mark.parametrize(
    ("hours", "conversions", "cuts"),
    [((23, 25), 100, (DAY,)), ((23, 25), 5, ()), ((22, 23), 100, ()), ((22, 23), 5000, (79_200,))],
)
def test_a_stretch_ends_at_midnight_unless_it_is_thin_or_full(hours, conversions, cuts):
    assert Levels().following(np.array(hours) * 3600.0, 21 * 3600.0, conversions).cuts == cuts


def test_old_stretches_merge_and_recent_ones_stay():
    levels = Levels()
    for day in range(1, 1000):
        levels = Levels((*levels.cuts, day * DAY)).since(-np.inf)
    assert levels.stretches <= MOST_STRETCHES
    assert levels.cuts[-7:] == tuple(day * DAY for day in range(993, 1000))


@pytest.mark.parametrize("seed", range(3))
def test_tallies_hold_the_totals_of_each_page_in_each_period(seed):
    rng, count = np.random.default_rng(seed), 2000
    pages, seen = rng.integers(0, 4, (count, 2), np.uint8), rng.uniform(0, 3, count)
    trials, won = rng.random((2, count), np.float32)
    marks, bold = np.zeros((count, 0)), np.zeros(count, np.uint8)
    visits = Buffer(np.arange(count), seen, marks, pages, bold, trials, won, won, won)
    body = Body(Encoding(), np.zeros((1, 0), np.float32), (4, 4), np.eye(8, 9, 1, np.float32))
    matrix = matrix_of(visits, body, Levels(cuts=(1.0, 2.0)), trials, won)
    tallies = matrix.tallies
    assert (len(matrix.shown), len(tallies.rows)) == (16, 48)
    for row, period, total in zip(tallies.rows, tallies.periods, tallies.won, strict=True):
        page = matrix.shown[row, 1:].reshape(2, 4).argmax(axis=1)
        alike = (pages == page).all(axis=1) & (seen.astype(int) == period)
        assert total == pytest.approx(won[alike].sum(), rel=1e-5)


def test_support_is_the_marginal_likelihood_against_a_nil_term():
    estimates, errors = np.array([0.3, -0.1]), np.array([0.1, 0.2])
    expected = [
        np.sum(
            norm.logpdf(estimates, scale=np.hypot(errors, s)) - norm.logpdf(estimates, 0, errors)
        )
        for s in spreads.SPREADS
    ]
    assert spreads.support(1 / errors**2, estimates / errors**2) == pytest.approx(expected)


def test_an_unmeasured_term_is_judged_by_the_terms_like_it():
    real, nil = (spreads.support(np.full(6, 400.0), np.full(6, pull)) for pull in (120.0, 0.0))

    def chance_of_nil(other):
        return spreads.FAMILIES["context"].beliefs(np.array([spreads.NO_SUPPORT, *[other] * 8]))[
            0, 0
        ]

    assert chance_of_nil(real) < 0.1
    assert chance_of_nil(nil) > 0.97
