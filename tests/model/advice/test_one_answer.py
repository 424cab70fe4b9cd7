"""A report gives one answer, in plain words. Visitors go through the real learner and plan."""

import re
from datetime import date
from functools import cache

import numpy as np
import pytest

from pagebandit.model.advice.answers import variant_words
from tests.advised import SOURCES, World, advised, by_source
from tests.experiments import experiment

VISITS = 30_000
OFFERS = {"values": [50, 20, 50, 50], "currency": "EUR"}  # the second title is the cheap offer
CASES = {
    "winner": lambda: World([1, 1.5, 1, 0.8], rate=0.08),
    "alike": lambda: World([1, 1.02, 1, 1.01], [1, 0.99], rate=0.4),
    "sources": lambda: World(by_source(1.8), rate=0.08),
    "hours": lambda: World(np.tile([[1, 1.8, 1, 1], [1, 1, 1.8, 1]], (3, 1)), rate=0.08),
    "cheap offer": lambda: World([1, 1.5, 0.8, 0.8], rate=0.08, **OFFERS),
    "harmful": lambda: World([1, 0.5, 0.5, 0.5], rate=0.1, groups={"even": {"strategy": "even"}}),
    "for ads only": lambda: World(
        [1, 2, 1, 1], rate=0.15, rules=[{"variant": {"title": "b"}, "only": {"source": "ads"}}]
    ),
}


@cache
def reports(case):
    return advised(CASES[case](), VISITS, seed=1)


def test_s7_the_winner_is_named_in_its_own_words_with_its_size():
    report = reports("winner")()
    named = r"“Get your Fridays back” beats the original by about (\d+)%, between (\d+)% and (\d+)%"
    size, low, high = map(int, re.match(named, report.answers["title"].text).groups())
    assert low < 50 < high
    assert size == round(100 * report.features["title"][1].effect.estimate)


@pytest.mark.parametrize("case", ["winner", "alike", "sources", "cheap offer"])
def test_s8_under_any_filter_and_either_measure_a_feature_has_one_leader(case):
    views = [{}, {"last": date(1970, 1, 3)}, *({"segment": f"source={s}"} for s in SOURCES)]
    measures = ["conversions", "revenue"] if case == "cheap offer" else ["conversions"]
    for report in (reports(case)(measure=m, **view) for view in views for m in measures):
        key = "revenue_effect" if report.measure == "revenue" else "effect"
        for feature, variants in report.features.items():
            by_effect = max(
                variants, key=lambda v: 0 if v.control else getattr(v, key).estimate or -1
            )
            by_chance = max(variants, key=lambda v: v.chance_best)
            leader = report.answers[feature].leader
            assert by_effect.name == by_chance.name == report.best_page[feature] == leader
            assert leader not in report.next.retire.get(feature, [])


@pytest.mark.parametrize("case", ["winner", "alike"])
def test_s9_a_source_that_has_no_effect_gets_no_page_of_its_own(case):
    report = reports(case)()
    assert [(s.differs, s.best_page) for s in report.segments] == [(False, report.best_page)] * 3


def test_s10_by_revenue_everything_ranks_by_revenue_and_says_so():
    usual, by_revenue = reports("cheap offer")(), reports("cheap offer")(measure="revenue")
    assert (usual.best_page["title"], usual.next.action) == ("b", "ship")
    assert by_revenue.measure == "revenue"
    assert by_revenue.best_page["title"] != "b"
    assert all(segment.best_page == by_revenue.best_page for segment in by_revenue.segments)
    assert by_revenue.next.action != "ship"
    for text in by_revenue.summary, by_revenue.answers["title"].text, by_revenue.next.text:
        assert "revenue" in text


def test_s11_each_source_gets_its_own_title_and_no_filter_advises_removing_anothers():
    report = reports("sources")()
    truth = dict(zip(SOURCES, "abc", strict=True))
    answer = report.answers["title"]
    assert answer.text.startswith("It depends on the visitor")
    assert {one.conditions["source"]: one.variant for one in answer.favourites} == truth
    pages = {segment.name: segment.best_page["title"] for segment in report.segments}
    assert pages == {f"source={source}": title for source, title in truth.items()}
    search = reports("sources")(segment="source=search")
    assert (search.next.action, search.next.retire) == ("keep", {})
    assert "Fridays" not in search.next.text
    assert "title" not in report.next.retire


def test_s12_a_proven_winner_that_suits_everyone_is_to_be_shipped():
    report = reports("winner")()
    assert (report.next.action, report.best_page["title"]) == ("ship", "b")
    assert report.next.page_lift.low < 0.5 < report.next.page_lift.high
    assert report.next.gives_up < 0.03
    assert "“Get your Fridays back” as the title" in report.next.text
    assert f"cost about {report.evidence_cost:.0f} conversions" in report.next.text


def test_s12_variants_that_hardly_differ_are_to_be_replaced_by_bolder_ones():
    ahead = reports("alike")().next
    assert ahead.action == "rethink"
    assert ahead.text.startswith("Try bolder variants")
    assert len(ahead.retire["title"]) >= 2
    assert ahead.rework[0] in ahead.text


@pytest.mark.parametrize(("case", "single"), [("sources", (1.8 + 2) / 3), ("hours", 1.4)])
def test_s12_where_personalising_earns_more_it_says_what_shipping_would_give_up(case, single):
    ahead = reports(case)().next
    assert ahead.action == "keep"
    assert ahead.gives_up == pytest.approx(1 - single / 1.8, abs=0.1)
    assert f"give up about {ahead.gives_up:.0%}" in ahead.text


def test_pages_that_do_harm_are_to_be_stopped():
    report = reports("harmful")()
    assert (report.next.action, report.answers["title"].status) == ("stop", "original")
    assert report.next.retire["title"] == ["b", "c", "d"]


def test_a_winner_that_a_rule_keeps_for_some_visitors_is_not_to_be_shipped():
    report = reports("for ads only")()
    assert (report.next.action, report.answers["title"].leader) == ("keep", "b")
    assert report.best_page["title"] != "b"


def test_with_few_visitors_the_advice_is_to_wait_and_for_how_long():
    report = advised(World([1, 1.2, 1, 1]), 9000, seed=1)()
    assert report.next.action == "wait"
    assert 3600 < report.next.wait < 365 * 86400


def test_a_variant_is_named_by_its_text_only_if_a_visitor_reads_that():
    values = ["Hi", "Save 2.5% now", {"text": "Go"}, "#ff6600", "/a/b", "hero.png", "X", "X", True]
    (feature,) = experiment({"f": {f"v{n}": value for n, value in enumerate(values)}}).features
    words = [variant_words(feature, slot) for slot in range(len(values))]
    assert words == ["the original", "“Save 2.5% now”", "“Go”", *(f"“v{n}”" for n in range(3, 9))]
