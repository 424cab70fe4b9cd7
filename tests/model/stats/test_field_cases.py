"""The ways in which experiment statistics mislead."""

import numpy as np
import pytest

from benchmarks.ledgers import ledger, report, vitals
from pagebandit.model.reporting import health
from pagebandit.model.stats import lift
from pagebandit.model.stats.intervals import Side, compare
from pagebandit.model.times import DAY, HOUR
from tests.experiments import experiment

TITLES = {"title": "ab"}


def alerts(checks):
    return {check.name for check in checks if not check.ok}


def exactly(*counts):
    """(groups, converted) from each group's (visits, conversions)."""
    groups = np.repeat(range(len(counts)), [visits for visits, _ in counts])
    return groups, np.concatenate([np.arange(visits) < won for visits, won in counts])


@pytest.mark.parametrize(("holdout", "rate"), [(0.1, 0.03), (0.5, 0.3)])
def test_s1_identical_pages_looked_at_every_100_visits_seldom_claim_a_lift(holdout, rate):
    rng, claims, peeks = np.random.default_rng(1), 0, 0
    for _ in range(1000):
        held = rng.binomial(100, holdout, 60)
        n = np.array([100 - held, held])
        n, x = n.cumsum(axis=1), rng.binomial(n, rate).cumsum(axis=1)
        looks = zip(*n.tolist(), *x.tolist(), strict=True)
        claims += any(
            compare(Side(a, y, a, a, y, y, y), Side(b, z, b, b, z, z, z)).verdict
            in ("higher", "lower")
            for a, b, y, z in looks
        )
        error = np.sqrt(rate * (1 - rate) * (1 / n).sum(axis=0))
        peeks += (abs(x[0] / n[0] - x[1] / n[1]) > 1.96 * error).any()
    assert claims <= 50
    assert peeks > 250  # the same looks fool a fixed-horizon test


def test_s2_a_split_that_changes_with_the_rate_makes_no_winning_group():
    first = experiment(TITLES, holdout=0.5)
    second = experiment(TITLES, first, holdout=0.1)
    found = report(
        ledger(first, *exactly((1000, 100), (1000, 100))),
        ledger(second, *exactly((200, 4), (1800, 36)), seen=DAY),
    )
    raw = [group.conversions / group.visits for group in found.groups.values()]
    assert raw == pytest.approx([0.087, 0.049], abs=0.001)
    assert (found.lift.estimate, found.lift.verdict) == (pytest.approx(0, abs=1e-9), "unclear")
    assert not alerts(found.health)


def test_s2_an_allocation_that_changes_with_the_rate_makes_no_winning_variant():
    version, days = experiment(TITLES, holdout=0), []
    for day, counts in enumerate([[(1000, 100), (1000, 100)], [(200, 4), (1800, 36)]]):
        shown, won = exactly(*counts)
        chances = np.tile([counts[0][0] / 2000, counts[1][0] / 2000], (2000, 1))
        days.append(
            ledger(version, [1] * 2000, won, seen=day * DAY, pages=shown[:, None], chances=chances)
        )
    found = report(*days)
    a, b = found.features["title"]
    assert (a.conversions, a.visits, b.conversions, b.visits) == (104, 1200, 136, 2800)
    assert (b.effect.estimate, b.effect.verdict) == (pytest.approx(0, abs=1e-6), "unclear")
    assert b.chance_best == pytest.approx(0.5, abs=0.03)
    assert not alerts(found.health)


@pytest.mark.parametrize("losing", [0, 1])
def test_s3_losing_a_fifth_of_one_group_raises_the_ratio_alarm(losing):
    rng, version = np.random.default_rng(3), experiment(TITLES, holdout=0.1)
    groups = (rng.random(20_000) >= 0.1).astype(int)
    kept = groups[(groups != losing) | (rng.random(20_000) >= 0.2)]
    assert health.sample_ratio(vitals([ledger(version, groups, 0 * groups)])).ok
    check = health.sample_ratio(vitals([ledger(version, kept, 0 * kept)]))
    assert not check.ok
    assert version.groups[losing].name in check.message


@pytest.mark.parametrize("holdouts", [(0.5, 0.1), (0.0, 0.2)])
def test_s4_changing_the_holdout_leaves_the_lift_unbiased(holdouts):
    rng, version, halves = np.random.default_rng(4), None, []
    for day, (holdout, rate) in enumerate(zip(holdouts, (0.3, 0.1), strict=True)):
        version = experiment(TITLES, version, holdout=holdout)
        groups = rng.random(150_000) >= holdout
        won = rng.random(150_000) < rate * (1 + 0.2 * groups)
        halves.append(ledger(version, groups, won, seen=day * DAY))
    found = report(*halves)
    assert found.lift.low < 0.2 < found.lift.high
    assert found.lift.estimate == pytest.approx(0.2, abs=0.05)
    assert "sample_ratio" not in alerts(found.health)


def test_s6_one_vast_order_makes_no_winner_and_is_shown():
    rng = np.random.default_rng(6)
    version = experiment(TITLES, holdout=0.5, optimize="revenue", currency="USD")
    for lucky in (0, 1):
        groups, won = exactly((4000, 200), (4000, 200))
        values = np.tile(rng.uniform(30, 70, 4000), 2)
        values[lucky * 4000] = 50_000
        shown = np.arange(8000) % 2 * groups
        chances = np.where(groups[:, None], [0.5, 0.5], [1, 0])
        found = report(
            ledger(version, groups, won, values=values, pages=shown[:, None], chances=chances)
        )
        assert found.revenue_lift.verdict == "unclear"
        assert found.revenue_lift_without_outliers.estimate == pytest.approx(0, abs=0.01)
        boxes = [group.orders for group in found.groups.values()]
        assert [(o.value, o.orders) for o in boxes[lucky].outliers] == [(50_000, 1)]
        assert not boxes[1 - lucky].outliers
        assert found.features["title"][1].revenue_effect.verdict == "unclear"
        assert max(variant.chance_best for variant in found.features["title"]) < 0.8


def days_of_traffic(rates, lag=60.0, seed=0):
    rng, version = np.random.default_rng(seed), experiment(TITLES, holdout=0)
    seen = np.arange(0, len(rates) * DAY, 30.0)
    won = rng.random(len(seen)) < np.array(rates)[(seen // DAY).astype(int)]
    lags = rng.exponential(lag, len(seen))

    def at(now):
        rows = seen < now
        arrived = (won & (seen + lags < now))[rows]
        made = ledger(version, [1] * rows.sum(), arrived, seen=seen[rows], lags=lags[rows])
        return health.conversions_stopped(vitals([made], now))

    return at


def test_l6_a_broken_tag_raises_an_alert_within_hours_and_its_repair_clears_it():
    at = days_of_traffic([0.05, 0.05, 0, 0.05])
    assert at(2 * DAY).ok
    assert not at(2 * DAY + 8 * HOUR).ok
    assert "0 conversions" in at(3 * DAY).message
    assert at(3 * DAY + 2 * HOUR).ok


@pytest.mark.parametrize("lag", [60, 2 * DAY])
def test_neither_a_slow_weekend_nor_slow_buyers_look_like_a_broken_tag(lag):
    at = days_of_traffic([0.05] * 3 + [0.025] * 2, lag)
    assert all(at(hour * HOUR).ok for hour in range(6, 120, 3))


def test_a_holdout_without_conversions_is_beaten_but_has_no_ratio():
    found = report(ledger(experiment(TITLES, holdout=0.5), *exactly((500, 0), (500, 100))))
    assert (found.lift.verdict, found.lift.estimate) == ("higher", None)
    assert lift.lift({}).verdict == "waiting"
