"""The evidence plan and the estimates, on visits whose counts are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.credit.visits import Labels
from pagebandit.model.evidence.planner import make_plan
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.network_policy import DRAWS
from pagebandit.model.policy.probes import Plan, PlannedPolicy, Probe
from pagebandit.model.times import DAY
from pagebandit.trainer.offline.books import Books, ledger_of
from tests.experiments import experiment


def served(books, shares, rates, visits, context=(), day=0, holdout=0.05):
    """One feature's variants at exactly these shares and rates, beside a holdout."""
    held, version = round(visits * holdout), books.experiment
    counts = [held, *(round((visits - held) * share) for share in shares)]
    won = [
        np.arange(n) < round(n * rate) for n, rate in zip(counts, [rates[0], *rates], strict=True)
    ]
    count = sum(counts)
    ledger = ledger_of(
        version,
        seen=np.full(count, day * DAY),
        groups=np.arange(count) >= held,
        holdouts=np.full(count, holdout if version.sizes_holdout else version.groups[0].share),
        pages=np.repeat([0, *range(len(shares))], counts)[:, None],
        chances=np.tile(shares, (count, 1)),
        labels=Labels.at_once(np.concatenate(won)),
    )
    books.note(ledger, [context] * count)
    return books


def books_of(variants="ab", **settings):
    return Books(experiment({"title": variants}, **settings), window=DAY)


def planned(books, now=2 * DAY):
    books.update(now)
    plan = make_plan(books.experiment, books.knowledge(), now)
    return plan, {probe.variant: probe.share for probe in plan.probes}


def test_a_promising_leader_is_probed_until_it_is_proven_and_then_the_holdout_shrinks():
    books = served(books_of(), [0.1, 0.9], [0.05, 0.065], 8000)
    plan, probes = planned(books)
    assert probes[0] > 0.05 < plan.holdout
    plan, probes = planned(served(books, [0.2, 0.8], [0.05, 0.065], 40_000, day=2), 4 * DAY)
    assert (probes, plan.holdout) == ({}, 0.002)
    report = books.report()
    assert report.features["title"][1].effect.verdict == report.lift.verdict == "higher"
    # The visits that showed the control converted 1.5 points less than they could have.
    assert report.evidence_cost == pytest.approx(0.015 * (2400 + 760 + 7600), rel=0.25)


@pytest.mark.parametrize("rates", [(0.05, 0.0505), (0.05, 0.035)])
def test_nothing_is_spent_on_a_variant_that_is_equal_or_worse(rates):
    plan, probes = planned(served(books_of(), [0.5, 0.5], rates, 60_000))
    assert (probes, plan.holdout) == ({}, 0.002)


def test_the_plan_does_not_wait_for_visits_to_settle():
    books = served(books_of(), [0.2, 0.8], [0.05, 0.07], 40_000)
    plan, probes = planned(books, now=3600.0)
    assert (probes, plan.holdout, books.report().settled) == ({}, 0.002, 0)


@pytest.mark.parametrize(
    ("settings", "holdout", "probing"),
    [
        ({"aim": "earn"}, True, False),
        ({"holdout": 0.05}, False, True),
        ({"groups": {"old": {"strategy": "thompson"}}}, True, False),
        ({"rules": [{"variant": {"title": "b"}, "until": "1970-01-01"}]}, True, False),
    ],
)
def test_the_file_decides_what_is_planned(settings, holdout, probing):
    plan, probes = planned(served(books_of(**settings), [0.1, 0.9], [0.05, 0.065], 8000))
    assert (plan.holdout is not None, bool(probes)) == (holdout, probing)


def test_a_guardrail_keeps_a_holdout_to_compare_with():
    books = books_of(guardrails={"error": {}})
    assert planned(served(books, [0.2, 0.8], [0.05, 0.07], 40_000))[0].holdout == 0.05


def test_only_learn_follows_up_the_runner_up_and_keeps_a_random_share():
    plans = [
        planned(served(books_of("abc", **settings), [0.2, 0.7, 0.1], [0.03, 0.06, 0.057], 30_000))
        for settings in ({}, {"aim": "learn"}, {"aim": "learn", "exploration": {"end": 0}})
    ]
    assert [(plan.random_share, set(probes)) for plan, probes in plans] == [
        (0, set()),
        (0.2, {1, 2}),
        (0, {1, 2}),
    ]


def test_an_effect_is_for_the_whole_audience_even_where_the_learner_has_personalised():
    books = books_of(context={"source": "category"})
    served(books, [0.5, 0.5], [0.05, 0.1], 20_000, ("ads",))
    served(books, [0.98, 0.02], [0.1, 0.05], 80_000, ("search",))
    books.update(2 * DAY)
    (feature,) = books.estimates()[1].features.values()
    truth = (0.2 * 0.1 + 0.8 * 0.05) / (0.2 * 0.05 + 0.8 * 0.1) - 1
    assert feature.effects[1].low < truth < feature.effects[1].high < 0
    assert {p.segment: p.leader for p in feature.dependence.preferences} == {
        "0=ads": 1,
        "0=search": 0,
    }


def test_a_taste_that_is_perfect_is_found():
    books = books_of(context={"source": "category"})
    served(books, [0.5, 0.5], [0, 1], 120, ("ads",), holdout=0)
    served(books, [0.5, 0.5], [1, 0], 120, ("mail",), holdout=0)
    books.update(2 * DAY)
    assert books.estimates()[1].features[0].dependence


def test_equal_variants_get_no_verdict_from_a_third_that_was_tried_in_a_better_season():
    books = served(books_of("abc"), [0, 0.5, 0.5], [0.3, 0.3, 0.15], 40_000, holdout=0)
    served(books, [0.5, 0, 0.5], [0.06, 0.06, 0.03], 200_000, day=1, holdout=0).update(3 * DAY)
    _, b, c = books.report().features["title"]
    assert (b.effect.estimate, b.effect.verdict) == (pytest.approx(0, abs=0.01), "unclear")
    assert c.effect.low < -0.5 < c.effect.high


@given(st.lists(st.tuples(st.floats(0.02, 1), st.floats(0, 0.3)), min_size=2, max_size=5))
def test_the_effects_the_chances_and_the_best_page_name_one_leader(variants):
    weights, rates = np.array(variants).T
    books = served(books_of("abcde"[: len(rates)]), weights / weights.sum(), rates, 3000)
    books.update(2 * DAY)
    report = books.report()
    if report.best_page:
        rows = report.features["title"]
        (leader,) = [row for row in rows if row.name == report.best_page["title"]]
        effects = [row.effect.estimate if row.effect else 0.0 for row in rows]
        assert sum(row.chance_best for row in rows) == pytest.approx(1)
        assert leader is max(rows, key=lambda row: row.chance_best)
        if known := [effect for effect in effects[1:] if effect is not None]:
            assert effects[leader.slot] == max(0.0, *known)


class Always:
    def __init__(self, page):
        self.page = np.array(page, np.uint8)

    def candidates(self, contexts, allowed):
        return np.tile(self.page, (len(contexts), DRAWS, 1))


@given(st.integers(0, 1000))
def test_probes_keep_the_rules_and_their_logged_chances_are_exact(seed):
    rules = [{"forbid": {"title": "a", "button": "y"}}]
    allowed = Rules(experiment({"title": "ab", "button": "xy", "image": "pq"}, rules=rules)).widest
    plan = Plan(probes=(Probe(0, 0, 0.25), Probe(2, 0, 0.125)), seed=seed)
    menu = offer(PlannedPolicy(Always([1, 1, 1]), plan).candidates, [()], allowed, 0.0)
    assert allowed.holds(menu.pages[0]).all()
    # The title's probe cannot be shown with button y, so it takes that feature's control along.
    assert menu.variant_probabilities()[0] == pytest.approx([0.25, 0.75] * 2 + [0.125, 0.875])
