"""Each method against a value from outside it."""

import csv
import io
import math

import msgspec
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import integrate, stats

from benchmarks.ledgers import ledger, parts, report, vitals
from pagebandit.model.reporting import health
from pagebandit.model.reporting.report_csv import report_csv
from pagebandit.model.stats import lags, periods, segments
from pagebandit.model.stats.intervals import TYPICAL_LIFT, Side, boundary, compare
from pagebandit.model.stats.tally import decode, encode, table, total
from pagebandit.model.stats.tallying import Part
from pagebandit.model.times import DAY, HOUR
from tests.experiments import experiment

TITLES = {"title": "ab"}


def side(visitors, hits):
    return Side(visitors, hits, visitors, visitors, hits, hits, hits)


@pytest.mark.parametrize("information", [3.0, 100.0, 5000.0])
def test_at_the_boundary_the_mixed_likelihood_ratio_is_one_over_alpha(information):
    error = information**-0.5
    seen = boundary(information) * error
    mixed, _ = integrate.quad(
        lambda lift: stats.norm.pdf(seen, lift, error) * stats.norm.pdf(lift, 0, TYPICAL_LIFT),
        seen - 10 * error,
        seen + 10 * error,
    )
    assert mixed / stats.norm.pdf(seen, 0, error) == pytest.approx(20, rel=1e-3)


def test_with_rare_outcomes_the_interval_is_wilsons_for_the_split_of_conversions():
    found = compare(side(9e9, 1000), side(1e9, 80))
    level = 2 * stats.norm.cdf(boundary(1080 * 0.9 * 0.1)) - 1
    shares = stats.binomtest(1000, 1080).proportion_ci(level, "wilson")
    assert [found.low, found.high] == pytest.approx([p / (1 - p) / 9 - 1 for p in shares], rel=1e-4)
    assert found.extra.estimate == pytest.approx(1000 - 9 * 80)


@example(30, 30, 1.0, 0.0)
@example(30, 30, 0.0, 1.0)
@example(30, 30, 1.0, 1.0)
@given(st.integers(0, 3000), st.integers(0, 3000), st.floats(0, 1), st.floats(0, 1))
def test_any_counts_give_an_ordered_finite_interval_or_a_reason(n1, n0, p1, p0):
    found = compare(side(n1, round(n1 * p1)), side(n0, round(n0 * p0)))
    if found.estimate is None:
        assert found.reason
        assert found.low is found.high is None
    else:
        assert -1 <= found.low <= found.estimate < found.high < math.inf
        assert (found.verdict == "higher") == (found.low > 0) == (found.extra.low > 0)


def tied(rng, count=60_000):
    """Title b does nothing, but is mostly shown with the button that doubles the rate."""
    version = experiment({"title": "ab", "button": "xy"}, holdout=0)
    pages = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[rng.choice(4, count, p=[0.4, 0.1, 0.1, 0.4])]
    won = rng.random(count) < 0.1 + 0.1 * pages[:, 1]
    return ledger(version, [1] * count, won, pages=pages, chances=np.full((count, 4), 0.5))


def test_a_variant_gets_no_credit_for_the_company_it_keeps():
    found = report(tied(np.random.default_rng(0)))
    (a, b), (_, y) = found.features.values()
    assert b.conversions / b.visits > 1.4 * a.conversions / a.visits
    assert abs(b.effect.estimate) < 0.06
    assert b.effect.verdict == "unclear"
    assert y.effect.low < 1 < y.effect.high
    assert (y.chance_best, found.best_page["button"]) == (1, "y")


def test_a_variant_gets_no_credit_for_being_shown_to_keen_visitors():
    rng, keen = np.random.default_rng(1), np.arange(40_000) % 2
    chance = np.where(keen, 0.9, 0.1)
    shown = rng.random(40_000) < chance
    won = rng.random(40_000) < np.where(keen, 0.3, 0.1) * (1 - 0.2 * shown)
    more = {"pages": shown[:, None], "chances": np.c_[1 - chance, chance]}
    found = report(ledger(experiment(TITLES, holdout=0), [1] * 40_000, won, **more))
    a, b = found.features["title"]
    assert b.conversions / b.visits > 1.5 * a.conversions / a.visits
    assert b.effect.low < -0.2 < b.effect.high < 0
    assert found.best_page == {"title": "a"}


def test_two_favourites_are_ranked_even_where_the_control_is_starved():
    rng, chances = np.random.default_rng(2), [0.001, 0.5, 0.499]
    shown = rng.choice(3, 20_000, p=chances)
    won = rng.random(20_000) < np.array([0.05, 0.1, 0.13])[shown]
    more = {"pages": shown[:, None], "chances": np.tile(chances, (20_000, 1))}
    found = report(ledger(experiment({"title": "abc"}, holdout=0), [1] * 20_000, won, **more))
    _, b, c = found.features["title"]
    assert b.chance_best < 0.01 < 0.5 < c.chance_best  # the rest is the unknown control's


def test_the_best_page_is_one_that_the_rules_allow():
    rng = np.random.default_rng(3)
    rules = [{"forbid": {"title": "b", "button": "y"}}]
    version = experiment({"title": "ab", "button": "xy"}, holdout=0, rules=rules)
    pages = np.array([[0, 0], [0, 1], [1, 0]])[rng.choice(3, 30_000)]
    won = rng.random(30_000) < 0.1 + pages @ [0.03, 0.08]
    chances = np.tile([2 / 3, 1 / 3], (30_000, 2))
    found = report(ledger(version, [1] * 30_000, won, pages=pages, chances=chances))
    assert found.best_page == {"title": "a", "button": "y"}


@pytest.mark.parametrize("settled", [False, True])
def test_taking_visits_back_leaves_nothing(settled):
    made = tied(np.random.default_rng(4), 500)
    both = parts([made, msgspec.structs.replace(made, signs=-made.signs)], settled)
    tallies = [decode(encode(tally)) for part in both.values() for tally in part.values()]
    assert len(total(tallies)) >= 4
    assert all(abs(own.sums).max() < 1e-9 for own in total(tallies).values())


def test_head_to_head_groups_are_compared_only_while_both_ran():
    rng, groups = np.random.default_rng(5), {"old": {}, "new": {}}
    first = experiment(TITLES, holdout=0, groups={"old": {}})
    second = experiment(TITLES, first, holdout=0, groups=groups)
    later = rng.integers(1, 3, 40_000)
    (pair,) = report(
        ledger(first, [1] * 20_000, rng.random(20_000) < 0.5),
        ledger(second, later, rng.random(40_000) < 0.1 + 0.03 * (later == 2), seen=DAY),
    ).comparisons
    assert (pair.group, pair.against, pair.lift.verdict) == ("new", "old", "higher")
    assert pair.lift.low < 0.3 < pair.lift.high


def test_quantiles_of_order_values_are_within_two_percent():
    values = np.random.default_rng(6).lognormal(3.5, 1, 5000)
    made = ledger(experiment(TITLES), [1] * 5000, np.ones(5000), values=values)
    box = report(made).groups["learner"].orders
    expected = np.quantile(values, [0, 0.25, 0.5, 0.75, 0.9, 0.99])
    assert [box.low, box.q1, box.median, box.q3, box.p90, box.p99] == pytest.approx(
        expected, rel=0.02
    )
    assert (box.orders, box.mean) == (5000, pytest.approx(values.mean()))


def test_the_promised_wait_gives_a_verdict_about_four_times_in_five():
    rng, version = np.random.default_rng(7), experiment(TITLES, holdout=0.1)
    groups, seen = np.arange(2000) % 10 > 0, np.linspace(0, 2 * DAY, 2000)
    outlook = report(ledger(version, groups, np.arange(2000) % 200 < 10, seen=seen)).outlook
    assert (outlook.target, outlook.better_holdout) == (0.1, 0.5)
    assert outlook.better_wait == pytest.approx(outlook.wait * 0.09 / 0.25, rel=0.01)
    visitors = round(2000 + outlook.wait / DAY * 1000)
    sizes = [visitors * 9 // 10, visitors // 10]
    verdicts = [
        compare(*map(side, sizes, rng.binomial(sizes, [0.055, 0.05]).tolist())).verdict
        for _ in range(400)
    ]
    assert 0.72 < verdicts.count("higher") / 400 < 0.92


def test_the_timeline_adds_up_and_ends_on_the_lift():
    rng, seen = np.random.default_rng(8), 1.8e9 + np.linspace(0, 9 * DAY, 9000)
    groups = rng.random(9000) > 0.1
    found = report(ledger(experiment(TITLES), groups, rng.random(9000) < 0.2, seen=seen))
    assert (found.period, len(found.timeline), len(found.days)) == (DAY, 10, 10)
    assert [p.visits for p in found.timeline] == np.bincount(
        (seen // DAY - seen[0] // DAY).astype(int)
    ).tolist()
    assert found.timeline[-1].lift.low == pytest.approx(found.lift.low)
    assert found.features["title"][0].shares == [1] * 10


def lagging(*lags_seen):
    count = len(lags_seen)
    return [ledger(experiment(TITLES), [1] * count, np.ones(count), lags=np.array(lags_seen))]


@pytest.mark.parametrize(
    ("late", "current", "expected"), [(5, 1, 1), (6, 1, 3), (4, 3, 3), (2, 3, 1)]
)
def test_the_window_is_a_day_unless_that_misses_over_a_twentieth(late, current, expected):
    traffic = parts(lagging(*[60] * (100 - late), *[2.5 * DAY] * late), False)[Part.TRAFFIC]
    assert lags.automatic_window(total(traffic.values()), current * DAY) == expected * DAY


def test_a_delay_shorter_than_many_lags_is_an_alert_that_names_a_better_one():
    assert health.delay_too_short(vitals(lagging(*[60] * 90, *[HOUR] * 10))).ok
    check = health.delay_too_short(vitals(lagging(*[60] * 50, *[1.5 * HOUR] * 50)))
    assert not check.ok
    assert 'delay = "2h"' in check.message


@pytest.mark.parametrize(
    ("worse", "rates", "breached"),
    [
        ("more", (0.0, 0.05), True),
        ("more", (0.1, 0.02), False),
        ("fewer", (0.1, 0.02), True),
        ("more", (0.05, 0.05), False),
    ],
)
def test_a_guardrail_trips_only_in_its_own_direction(worse, rates, breached):
    rng, version = np.random.default_rng(9), experiment(guardrails={"error": {"worse": worse}})
    groups = (rng.random(10_000) > 0.1).astype(int)
    had = rng.random(10_000) < np.array(rates)[groups]
    found = report(ledger(version, groups, 0 * groups, events={"error": had}))
    assert (found.events[0].visitors, found.events[0].breached) == (had.sum(), breached)
    assert found.health[-1].ok != breached
    assert [check.name for check in found.health] == health.names(version)


def test_the_pulse_stays_small_and_keeps_each_days_total():
    seconds = np.arange(0, 30 * DAY, 7)
    pulse = periods.thinned(table(seconds, np.ones((len(seconds), 2))))
    assert len(pulse.keys) < 250
    assert (np.bincount(pulse.keys // DAY, pulse.sums[:, 0]) == np.bincount(seconds // DAY)).all()


def test_a_field_with_endless_values_gets_only_a_few_segments():
    version, known = experiment(context={"click": "category"}), set()
    for batch in range(3):
        contexts = [(f"{batch}-{i}",) for i in range(100)] + [("ads",)] * 2
        known |= segments.members(version, contexts, known, admit=True).keys()
    assert len(known) == segments.MOST_VALUES
    assert "click=ads" in segments.on_offer(version, known)


def test_names_stay_text_in_a_spreadsheet():
    version = experiment({"=cmd": ["@a", 'b,"c']})
    rows = csv.DictReader(io.StringIO(report_csv(report(ledger(version, [1] * 3, np.ones(3))))))
    variants = [(r["of"], r["name"], r["visits"]) for r in rows if r["kind"] == "variant"]
    assert variants == [("'=cmd", "'@a", "3"), ("'=cmd", 'b,"c', "0")]
