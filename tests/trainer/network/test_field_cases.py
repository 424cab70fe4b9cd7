"""Ways in which learners have failed in the field: edits, huge orders, lags, outages."""

import numpy as np
import pytest

from pagebandit.model.arrays import pack
from pagebandit.model.credit.visits import Labels
from tests.audiences import DAY, Run, by_variant
from tests.experiments import experiment

ABC = {"title": "abc"}


def convert_late(run, visits, lag=0.0):
    misses = Labels.at_once(np.zeros(len(visits)))
    hits = Labels(np.ones(len(visits), bool), misses.values, np.full(len(visits), lag))
    run.learner.correct(visits, misses, hits, run.now)
    run.publish()


def test_l1_retiring_adding_and_reordering_keep_what_was_learned():
    run = Run(experiment(ABC), by_variant(0.05, 0.08, 0.12, 0.2))
    run.play(4750, random_share=0.5)
    visits, converted = run.serve(250, random_share=1)
    run.learner.learn(visits, Labels.at_once(converted), run.now)
    run.publish()
    before = run.predicted([0], [1], [2]).rates

    run.edit(experiment({"title": "dca"}, after=run.experiment))
    edited = run.predicted([0], [1], [2]).rates
    assert edited == pytest.approx(before, rel=0.1)
    assert run.shares()[3] > 0.04

    convert_late(run, visits.take(np.flatnonzero((visits.pages[:, 0] == 1) & ~converted)[:1]))
    assert run.predicted([1]).rates[0] > edited[1]
    assert 1 not in run.play(4000)
    assert run.shares()[3] > 0.8


def test_l2_an_edited_text_is_learned_afresh():
    run = Run(experiment({"title": {"a": "A", "b": "B"}}), by_variant(0.1, 0.03, 0.2))
    run.play(3000, random_share=0.5)
    run.edit(experiment({"title": {"a": "A", "b": "Better"}}, after=run.experiment))
    old, new = run.predicted([1], [2]).rates
    assert new > 1.3 * old
    run.play(4000)
    assert run.shares()[2] > 0.8


def test_a_feature_and_a_field_can_come_and_go():
    def visitors(count, rng):
        return [(source,) for source in rng.choice(["ads", "mail"], count).tolist()]

    def rates(contexts, pages):
        suits = np.array([c == ("ads",) for c in contexts]) == pages[:, 1]
        return np.array([0.05, 0.12, 0.05])[pages[:, 0]] * (1 + suits)

    run = Run(experiment(ABC), by_variant(0.05, 0.12, 0.05))
    run.play(4000)
    wider = {"features": ABC | {"image": "xy"}, "context": {"source": "category"}}
    run.edit(experiment(**wider, after=run.experiment))
    run.visitors, run.rates = visitors, rates
    assert run.shares()[1] > 0.85
    run.play(4000)
    assert run.right() > 0.85
    run.edit(experiment(ABC, after=run.experiment))
    run.visitors = lambda count, rng: [(None,)] * count
    assert (run.play(1000) == [1, 0]).all(axis=1).mean() > 0.85


class Shop(Run):
    order_sizes = (50, 50)

    def labels(self, visits, converted):
        sizes = np.array(self.order_sizes)[visits.pages[:, 0]]
        values = converted * sizes * self.rng.gamma(4, 1 / 4, len(visits))
        return Labels(converted, values, np.zeros(len(visits)))


def shop(optimize, *rates):
    return Shop(experiment({"title": "ab"}, optimize=optimize, currency="USD"), by_variant(*rates))


@pytest.mark.parametrize(("optimize", "winner"), [("conversions", 0), ("revenue", 1)])
def test_the_goal_decides_between_many_small_orders_and_few_large_ones(optimize, winner):
    run = shop(optimize, 0.12, 0.07)
    run.order_sizes = (20, 70)
    run.play(2000, random_share=1)
    run.play(4000)
    assert run.shares()[winner] > 0.9
    assert run.predicted([0], [1]).spend == pytest.approx([0.12 * 20, 0.07 * 70], rel=0.25)


def test_spend_is_unknown_until_an_order_has_a_value():
    run = Run(experiment(ABC, optimize="revenue", currency="USD"), by_variant(0.05, 0.15, 0.05))
    run.play(3000)
    assert run.predicted([0]).spend is None
    assert run.shares()[1] > 0.8


def test_l3_one_huge_order_does_not_take_over_and_its_refund_reverses_it():
    run = shop("revenue", 0.1, 0.06)
    run.play(4000, random_share=1)
    before = run.predicted([1]).spend[0]
    visits, _ = run.serve(20, random_share=1)
    visit = visits.take(np.flatnonzero(visits.pages[:, 0] == 1)[:1])
    huge = Labels(np.array([True]), np.array([100_000.0]), np.zeros(1))
    run.learner.learn(visit, huge, run.now)
    assert run.play(1000)[:, 0].mean() < 0.15
    swollen = run.predicted([1]).spend[0]
    run.learner.correct(visit, huge, Labels.at_once(np.zeros(1)), run.now)
    run.publish()
    assert run.predicted([1]).spend[0] < swollen < 1.2 * before
    assert run.predicted([1]).spend[0] == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize("seed", range(2))
def test_l4_a_slow_variant_is_not_starved_and_leads_in_the_end(seed):
    run = Run(experiment({"title": "ab"}), by_variant(0.05, 0.08), seed=seed, visits_per_day=2000)
    waiting, daily = [], []
    for _ in range(10 * 8):
        visits, converted = run.serve(250)
        slow = visits.pages[:, 0] == 1
        daily.append(slow.mean())
        quick = converted & ~slow
        run.learner.learn(visits, Labels(quick, np.zeros(250), quick * 60.0), run.now)
        run.publish()
        late = np.flatnonzero(converted & slow)
        waiting += [(visits.take(row[None]), run.rng.normal(2, 0.1) * DAY) for row in late]
        due = [visit.seen[0] + lag < run.now for visit, lag in waiting]
        for visit, lag in (w for w, is_due in zip(waiting, due, strict=True) if is_due):
            convert_late(run, visit, lag)
        waiting = [w for w, is_due in zip(waiting, due, strict=True) if not is_due]
    shares = np.reshape(daily, (10, 8)).mean(axis=1)
    assert shares.min() > 0.04
    assert shares[-3:].mean() > 0.8


def test_l5_a_click_id_takes_no_memory_and_does_no_harm():
    def visitors(count, rng):
        return [(f"click-{i:0>80}",) for i in rng.integers(0, 2**60, count).tolist()]

    run = Run(experiment(ABC, context={"id": "category"}), by_variant(0.05, 0.1, 0.05), visitors)
    plain = Run(experiment(ABC), by_variant(0.05, 0.1, 0.05))
    run.play(10_000, batch=500)
    plain.play(10_000, batch=500)
    assert run.shares()[1] > plain.shares()[1] - 0.05
    assert run.policy.network.body.encoding.width == 1
    assert len(pack(run.learner.save())) < len(pack(plain.learner.save())) + 4 * 10_000 + 50_000


@pytest.mark.parametrize("seed", range(2))
def test_l6_a_day_without_conversions_destroys_nothing(seed):
    healthy = by_variant(0.06, 0.1, 0.07)
    run = Run(experiment(ABC), healthy, seed=seed)
    run.play(15_000, batch=500)
    run.rates = by_variant(0, 0, 0)
    run.play(5000)
    assert run.predicted([0], [1], [2]).rates.argmax() == 1
    run.rates = healthy
    run.play(2000)
    assert (run.play(3000) == 1).mean() > 0.85


def test_l7_slow_weekends_change_no_winner():
    run = Run(experiment(ABC), None, visits_per_day=2000)
    shares = []
    for day in range(21):
        run.rates = by_variant(*np.array([0.07, 0.11, 0.07]) / (2 if day % 7 > 4 else 1))
        shares.append((run.play(2000, batch=500) == 1).mean())
    assert min(shares[5:]) > 0.7
    assert np.mean(shares[5:]) > 0.9
