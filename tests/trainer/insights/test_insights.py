"""An analysis finds what was planted, and invents nothing. The benchmark has more runs."""

import math

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import binom

from pagebandit.model.credit.visits import Labels
from pagebandit.model.experiment.conditions import Range
from pagebandit.model.explain.insights import Insights
from pagebandit.model.explain.parts import Cuts
from pagebandit.model.policy.policy import Prediction
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.analysis import analyse
from pagebandit.trainer.insights.calibration import DatedPolicy, calibrate
from pagebandit.trainer.insights.lifts import lift
from pagebandit.trainer.insights.pairs import across_features, pair_levels
from pagebandit.trainer.insights.tails import upper_tail
from pagebandit.trainer.insights.treatment_residual import centred_with_holdout
from pagebandit.trainer.insights.variety import variety
from tests import planted
from tests.planted import PLAIN, PLANTED, Thompson, odds, simulate


def verdicts(insights):
    return {segment.name: segment.verdict for segment in insights.segments}


def test_at_most_one_run_in_twenty_invents_a_pattern_under_adaptive_allocation():
    runs = [
        planted.inventions(name, analyse(simulate(world, 8000, [number, seed], Thompson)))
        for number, (name, world) in enumerate(PLAIN.items())
        for seed in range(7)
    ]
    assert sum(map(bool, runs)) <= 0.05 * len(runs), runs


@pytest.mark.parametrize(
    "world",
    [
        lambda c: np.where(c.mobile, 0.25, 0.04) * np.where(c.title == 1, 3, 1),
        lambda c: np.where(c.mobile, 0.4, 0.04) + 0.2 * (c.title == 1),
        odds(lambda c: 2.5 * c.mobile + 2.0 * (c.title == 1), rate=0.3),
    ],
    ids=["ratio", "difference", "odds"],
)
def test_an_effect_that_is_the_same_for_all_on_any_one_scale_is_no_rule(world):
    found = analyse(simulate(world, 30_000, 0))
    assert planted.claims(found) == {"segment"}
    assert {w.field: (w.choice, round(w.rate)) for w in found.fields}["mobile"] == (0, 1)


def test_a_planted_rule_is_found_in_its_own_words_with_its_size():
    found = analyse(simulate(PLANTED["rule of two fields"], 40_000, 0))
    (rule,) = found.rules
    assert rule.conditions == {"mobile": True, "hour": Range(at_least=12)}
    assert rule.text.startswith("IF mobile is true and hour is at least 12 THEN button = b")
    assert rule.checked_on == pytest.approx(40_000 / 4, rel=0.05)
    assert rule.lift.low > rule.lift_elsewhere.high
    segment = next(segment for segment in found.segments if segment.name == rule.description)
    assert (segment.kind, segment.share) == ("discovered", pytest.approx(0.25, abs=0.01))
    assert "b" in [cell.variant for cell in segment.cells if cell.differs]
    assert {w.field for w in found.fields if w.choice} == {"mobile", "hour"}
    assert {w.field for w in found.fields if w.rate} == {"source", "mobile", "hour"}
    assert not any(pair.found for pair in found.pairs)
    assert msgspec.json.decode(msgspec.json.encode(found), type=Insights) == found


def test_a_rule_is_found_where_neither_of_its_fields_shows_anything_alone():
    world = odds(lambda c: 0.9 * ((c.mobile ^ (c.hour < 12)) == c.image))
    rules = analyse(simulate(world, 30_000, 0)).rules
    assert {(rule.feature, *rule.conditions) for rule in rules} == {("image", "mobile", "hour")}


@pytest.mark.parametrize("allocator", [planted.Even, Thompson])
def test_s11_three_tastes_give_three_rules_that_the_heat_map_bears_out(allocator):
    def liked(c):
        return (c.title == (c.source == "ads") + 2 * (c.source == "email")) & (c.source != "social")

    found = analyse(simulate(odds(lambda c: 0.8 * liked(c), rate=0.08), 30_000, 0, allocator))
    covered = [(s, r.variant) for r in found.rules for s in np.ravel(r.conditions["source"])]
    rules = dict(covered)
    assert (len(found.rules), len(rules)) == (3, len(covered))
    assert rules.items() >= {("search", "calm"), ("ads", "bold"), ("email", "witty")}
    rows = {segment.name: segment.cells[:3] for segment in found.segments}
    assert {f"source is {source}" for source in planted.SOURCES} <= rows.keys()
    for source, variant in rules.items():
        top = max(rows[f"source is {source}"], key=lambda cell: cell.lift.estimate)
        assert (top.variant, top.best) == (variant, True)


def test_a_variant_that_is_best_for_all_and_more_so_for_some_is_no_rule():
    world = odds(lambda c: (0.5 + 0.9 * c.mobile) * (c.title == 1), rate=0.08)
    found = analyse(simulate(world, 30_000, 0))
    assert found.rules == []
    (row,) = [segment for segment in found.segments if segment.name == "mobile is true"]
    assert row.cells[1].differs


def test_a_rule_is_found_under_adaptive_allocation():
    runs = [analyse(simulate(PLANTED["tastes"], 40_000, seed, Thompson)) for seed in range(3)]
    assert sum(map(planted.FOUND["tastes"], runs)) >= 2


def test_a_rule_is_found_although_the_network_soon_stops_exploring():
    samples = (simulate(PLANTED["rule"], 40_000, s, planted.Network, holdout=0.1) for s in (0, 1))
    # The benchmark finds it in about nine runs of ten, so one run would fail by chance too often.
    assert any(planted.FOUND["rule"](analyse(sample)) for sample in samples)


class Settled(planted.Even):
    """Shows phones bold and b, and everyone else witty and b, but for a share of random pages."""

    SHARE = 0.04

    def serve(self, crowd, contexts):
        pages, even = super().serve(crowd, contexts)
        usual = np.where(crowd.mobile[:, None], [1, 0, 1], [2, 0, 1])
        certain = np.hstack([np.eye(size)[usual[:, at]] for at, size in enumerate(self.sizes)])
        pages = np.where(self.rng.random((len(pages), 1)) < self.SHARE, pages, usual)
        return pages, self.SHARE * even + (1 - self.SHARE) * certain


def test_luck_with_the_holdout_is_fair_for_every_kind_of_visitor_and_tells_more():
    sample = simulate(odds(), 40_000, 0, Settled, holdout=0.1)
    bold = centred_with_holdout(sample, Cuts.of(sample.experiment, sample.contexts, 30))[:, 1]
    mobile = np.array([context[1] for context in sample.contexts])
    for rows, chance in (mobile, 0.9 * (0.96 + 0.04 / 3)), (~mobile, 0.9 * 0.04 / 3):
        assert bold[rows] == pytest.approx(sample.shown[rows, 1] - chance, abs=1e-6)


def test_the_holdout_alone_does_not_say_which_feature_a_segment_cares_about(monkeypatch):
    monkeypatch.setattr(Settled, "SHARE", 0.0)
    world = odds(lambda c: 1.2 * c.mobile * (c.button == 1))
    found = analyse(simulate(world, 30_000, 0, Settled))
    assert (planted.split_part(found), found.rules) == ("mobile is true", [])
    assert found.rules_reach.odds_ratio is None
    assert "not enough data yet" in found.rules_reach.text


def test_variants_that_are_always_drawn_together_give_a_segment_but_no_rule():
    class Tied(planted.Even):
        def serve(self, crowd, contexts):
            pages, chances = super().serve(crowd, contexts)
            return pages[:, [0, 1, 0]], chances

    found = analyse(simulate(odds(lambda c: 1.2 * c.mobile * (c.button == 1)), 20_000, 0, Tied))
    assert found.rules == []
    assert not any(cell.differs for segment in found.segments for cell in segment.cells)
    assert [weight.field for weight in found.fields if weight.choice] == ["mobile"]


def test_a_pair_of_the_size_that_is_said_to_be_in_reach_is_usually_found():
    reach = analyse(simulate(odds(rate=0.3), 5000, 0)).pairs_reach
    assert reach.odds_ratio > 1.5
    world = odds(lambda c: math.log(reach.odds_ratio) * (c.title == 2) * (c.image == 0), rate=0.3)
    runs = [analyse(simulate(world, 5000, seed)) for seed in range(12)]
    assert sum(map(planted.FOUND["pair"], runs)) >= 7
    later = analyse(simulate(odds(rate=0.3), 5000 + int(reach.random_pages / 0.8), 0)).pairs_reach
    assert later.odds_ratio == pytest.approx(1.5, abs=0.05)


def test_a_planted_pair_is_found_without_its_echoes():
    found = analyse(simulate(PLANTED["pair"], 40_000, 0))
    (pair,) = [pair for pair in found.pairs if pair.found]
    assert (pair.variant, pair.other_variant) == ("witty", "team")
    assert math.log1p(pair.synergy) == pytest.approx(0.8, abs=0.25)
    assert (len(found.pairs), found.rules) == (3 * 2 + 3 * 3 + 2 * 3, [])


def test_the_budget_for_pairs_leans_to_the_most_shown_and_stays_whole():
    even = simulate(odds(), 3000, 0)
    pages = np.where(np.arange(3000)[:, None] < 300, even.pages, np.array([2, 0, 1], np.uint8))
    for sample, least, most in (even, 0.05, 0.2), (replace(even, pages=pages), 0.7, 0.8):
        either_way, leading = pair_levels(sample)
        mirrors = np.array([column.mirrors for column in sample.columns])
        tested = across_features(sample) & ~mirrors & ~mirrors[:, None]
        assert 2 * either_way[tested].sum() + leading.sum() == pytest.approx(budget.PAIRS)
        assert least < leading.sum() / budget.PAIRS < most
    names = np.array([column.variant for column in sample.columns])
    assert names[np.argwhere(leading)].tolist() == [
        ["witty", "team"],
        ["witty", "b"],
        ["team", "b"],
    ]


def test_each_segment_gets_the_verdict_that_its_lift_deserves():
    world = odds(lambda c: np.where(c.hour < 5, -1.2, 0.8) * (c.title > 0), rate=0.1)
    found = verdicts(analyse(simulate(world, 40_000, 0)))
    assert found["night_owl"].advice == "switch"
    assert found["night_owl"].evidence.holdout_visits == pytest.approx(
        40_000 * 5 / 24 * 0.2, rel=0.1
    )
    assert found["everyone"].advice == "split"
    assert found["everyone"].part.who in ("not (night_owl)", "hour is at least 5")
    assert found["everyone"].rest.lift.high < 0 < found["everyone"].part.lift.low

    for_all = odds(lambda c: 0.8 * (c.title > 0), rate=0.1)
    assert {v.advice for v in verdicts(analyse(simulate(for_all, 40_000, 0))).values()} == {"keep"}
    assert {v.advice for v in verdicts(analyse(simulate(for_all, 300, 0))).values()} == {"wait"}


def test_a_page_that_only_sells_sooner_is_not_kept():
    sample = simulate(odds(rate=0.2), 20_000, 0)
    young, held = sample.seen > 10_000, sample.groups == "holdout"
    so_far = Labels.at_once(sample.labels.converted & ~(young & held))
    found = verdicts(analyse(replace(sample, labels=so_far, settled=~young)))
    assert found["everyone"].evidence.lift.low < 0 < found["everyone"].evidence.lift.high


def test_a_lift_is_not_fooled_by_traffic_that_moved_while_the_rate_fell():
    rng = np.random.default_rng(0)
    chances, rates = np.repeat([0.5, 0.9], 20_000), np.repeat([0.1, 0.02], 20_000)
    shown, converted = rng.random(40_000) < chances, rng.random(40_000) < rates
    assert converted[shown].mean() < 0.7 * converted[~shown].mean()
    found = lift(shown - chances, converted)
    assert found.low < 0 < found.high < 0.25


@pytest.mark.parametrize(("count", "rate", "hits"), [(2000, 0.001, 9), (400, 0.05, 37)])
def test_the_tail_of_rare_conversions_is_near_the_exact_one(count, rate, hits):
    found = upper_tail(np.ones(count), np.full(count, rate), hits - 0.5 - count * rate)
    assert found == pytest.approx(binom.sf(hits - 1, count, rate), rel=0.2)


@pytest.mark.parametrize(("count", "rate"), [(40, 0.0), (2000, 0.0), (2000, 1.0), (120, 0.5)])
def test_too_little_to_go_on_gives_no_finding_and_no_error(count, rate):
    found = analyse(simulate(lambda c: np.full(len(c.time), rate), count, 0))
    assert not planted.claims(found)
    assert msgspec.json.decode(msgspec.json.encode(found), type=Insights) == found


def test_a_segment_that_now_sees_one_page_is_in_a_bubble():
    sample = simulate(odds(), 20_000, 0)
    ads = np.array([context[0] == "ads" for context in sample.contexts])
    sample.pages[ads & (sample.seen > 10_000)] = 2, 1, 0
    bubble, others = variety(ads, sample), variety(~ads, sample)
    assert (bubble.pages, bubble.top_share, bubble.variants["title"]) == (1, 1, 1)
    assert bubble.top_page == {"title": "witty", "image": "product", "button": "a"}
    assert (bubble.pages_at_first, others.pages) == pytest.approx((18, 18), rel=0.03)


class Claims:
    def __init__(self, mobile, other):
        self.rates = {True: mobile, False: other}

    def predict(self, contexts, pages):
        return Prediction(np.array([self.rates[context[1]] for context in contexts]), None)


def test_calibration_uses_only_policies_from_before_each_visit_and_shows_their_errors():
    sample = simulate(lambda c: np.where(c.mobile, 0.2, 0.05), 20_000, 0, holdout=0)
    earlier = DatedPolicy(14_999.5, "learner", Claims(0.4, 0.05))
    hindsight = DatedPolicy(20_000, "learner", Claims(0.2, 0.05))
    assert calibrate(sample, [hindsight]) is None
    found = calibrate(sample, [earlier, hindsight])
    right, wrong = found.rate
    assert (found.visits, found.spend) == (5000, [])
    assert right.observed.low < right.predicted < right.observed.high
    assert wrong.observed.low < 0.2 < wrong.observed.high < wrong.predicted
    assert found.auc == pytest.approx(0.5 + (0.8 - 0.8 / 1.75) / 2, abs=0.03)
