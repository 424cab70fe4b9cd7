"""What the learner finds, in seeded simulations with known rates."""

import numpy as np
import pytest
from scipy.special import expit

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.trainer.network import crosses, hidden
from tests.audiences import Run, by_variant
from tests.experiments import experiment

ABC = {"title": "abc"}
TASTES = {"source": "category", "cart": "number"}


def shoppers(count, rng):
    sources = rng.choice(["ads", "mail", "search"], count).tolist()
    return list(zip(sources, rng.lognormal(3, 1.5, count).tolist(), strict=True))


def tastes(contexts, pages):
    """From 4% to 19%: the source decides the title, the cart's size the button."""
    title = np.array([["ads", "mail", "search"].index(c[0]) for c in contexts])
    button = np.array([c[1] > 30 for c in contexts])
    return expit(-3.18 + 0.865 * (pages[:, 0] == title) + 0.865 * (pages[:, 1] == button))


def shop(seed=0):
    return Run(experiment({"title": "abc", "button": "xy"}, context=TASTES), tastes, shoppers, seed)


def test_without_context_it_finds_the_best_page():
    def rates(contexts, pages):
        return expit(-3 + 0.5 * (pages == [2, 1, 0]).sum(axis=1))

    run = Run(experiment({"title": "abc", "image": "xy", "button": "pqr"}), rates)
    run.play(8000)
    assert run.right() > 0.9


@pytest.mark.parametrize("seed", range(2))
def test_it_follows_a_category_and_a_number(seed):
    run = shop(seed)
    run.play(10_000)
    assert run.right() > 0.85


def test_it_learns_from_one_large_batch():
    run = shop()
    run.play(20_000, batch=20_000)
    assert run.right() > 0.85


def test_it_learns_from_one_visit_at_a_time():
    def rates(contexts, pages):
        return np.where(np.array(contexts)[:, 0] == pages[:, 0], 0.5, 0.1)

    def visitors(count, rng):
        return [(flag,) for flag in (rng.random(count) < 0.5).tolist()]

    run = Run(experiment({"title": "ab"}, context={"member": "flag"}), rates, visitors)
    run.play(500, batch=1)
    assert run.right() > 0.9


@pytest.mark.parametrize(
    ("rates", "visits", "batch"),
    [((0.001, 0.002, 0.001), 200_000, 10_000), ((0.9, 0.96, 0.9), 5000, 250), ((0, 1, 0), 400, 20)],
)
def test_it_works_at_any_base_rate(rates, visits, batch):
    run = Run(experiment(ABC), by_variant(*rates), visits_per_day=visits)
    run.play(visits, batch)
    assert run.shares()[1] > 0.85
    assert run.predicted([1]).rates[0] == pytest.approx(rates[1], rel=0.25)


def test_it_learns_a_taste_for_middling_numbers_among_huge_and_missing_ones():
    def visitors(count, rng):
        odd = rng.choice([1e15, -1e15, None], count)
        usual = rng.uniform(0, 100, count)
        return [(x,) for x in np.where(rng.random(count) < 0.15, odd, usual).tolist()]

    def rates(contexts, pages):
        likes = np.array([x is None or 35 < x < 65 for (x,) in contexts])
        return np.where(likes == pages[:, 0], 0.2, 0.07)

    run = Run(experiment({"title": "ab"}, context={"age": "number"}), rates, visitors)
    run.play(10_000, batch=500)
    assert run.right() > 0.85


def test_it_finds_variants_that_work_only_together():
    def rates(contexts, pages):
        return np.where((pages == [2, 1]).all(axis=1), 0.2, np.where(pages[:, 0] == 0, 0.1, 0.05))

    run = Run(experiment({"title": "abc", "image": "xyz"}), rates)
    run.play(8000)
    assert run.right() > 0.9


def two_fields(count, rng):
    return list(map(tuple, rng.choice(["p", "q"], (count, 2)).tolist()))


def by_agreement(contexts, pages):
    return np.where(np.array([a == b for a, b in contexts]) == pages[:, 0], 0.16, 0.07)


@pytest.mark.parametrize("idle", [hidden, crosses], ids=["a cross", "the hidden layer"])
def test_a_taste_that_no_single_field_shows_is_found_by(idle, monkeypatch):
    monkeypatch.setattr(idle, "FEWEST_CONVERSIONS", np.inf)

    context = {"one": "category", "other": "category"}
    run = Run(experiment({"title": "ab"}, context=context), by_agreement, two_fields)
    run.play(10_000, batch=500)
    assert run.right() > 0.9


def test_a_cross_outlives_a_new_variant():
    context = {"one": "category", "other": "category"}
    run = Run(experiment({"title": "ab"}, context=context), by_agreement, two_fields)
    run.play(10_000, batch=500)
    run.edit(experiment({"title": "abc"}, run.experiment, context=context))
    assert run.policy.network.body.encoding.crosses
    assert run.predicted([0], [1], context=("p", "q")).rates == pytest.approx(
        [0.16, 0.07], abs=0.03
    )


def test_two_fields_that_only_move_the_rate_together_lead_no_one_astray():
    def rates(contexts, pages):
        alike = np.array([a == b for a, b in contexts])
        return np.where(alike, 0.15, 0.05) * np.where(pages[:, 0] == 1, 1.4, 1)

    context = {"one": "category", "other": "category"}
    run = Run(experiment(ABC, context=context), rates, two_fields)
    run.play(30_000, batch=1000)
    assert run.right() > 0.9
    assert run.predicted([1], context=("p", "q")).rates == pytest.approx([0.07], abs=0.01)


def test_the_hidden_layer_and_crosses_stay_out_where_context_is_noise():
    context = {"one": "category", "other": "category"}
    run = Run(experiment(ABC, context=context), by_variant(0.08, 0.12, 0.08), two_fields)
    run.play(10_000, batch=500)
    network = run.policy.network
    assert len(network.body.units) > 0
    assert not np.isin(network.rate.sources, network.body.units).any()
    assert not network.body.encoding.crosses


def test_screening_finds_the_one_field_that_matters_among_many():
    def visitors(count, rng):
        return list(map(tuple, rng.choice(list("pqrst"), (count, 20)).tolist()))

    def rates(contexts, pages):
        liked = np.array(["pqrst".index(context[13]) for context in contexts])
        return np.where(pages[:, 1] == liked, 0.2, 0.08)

    context = {f"field{i}": "category" for i in range(20)}
    run = Run(experiment({"title": "abcde", "image": "vwxyz"}, context=context), rates, visitors)
    run.play(8000, batch=1000)
    assert run.right() > 0.85


def test_a_large_holdout_on_the_control_page_does_no_harm():
    run = Run(experiment(ABC), by_variant(0.08, 0.05, 0.12))
    for _ in range(20):
        run.play(200, batch=200)
        visits, _ = run.serve(200)
        held = Visits(visits.keys, visits.seen, visits.contexts, visits.pages * 0, np.ones(200))
        run.learner.learn(held, Labels.at_once(run.rng.random(200) < 0.08), run.now)
    assert run.shares()[2] > 0.85


def test_it_follows_a_change_of_taste():
    run = Run(experiment(ABC), by_variant(0.15, 0.08, 0.08))
    run.play(15_000, batch=500)
    run.rates = by_variant(0.07, 0.08, 0.15)
    run.play(7000)
    assert run.shares()[2] > 0.85


def test_the_loss_approaches_the_entropy_of_the_true_rate():
    run = Run(experiment(ABC), by_variant(0.2, 0.2, 0.2))
    assert run.learner.loss is None
    run.play(5000)
    assert run.learner.loss == pytest.approx(-0.2 * np.log(0.2) - 0.8 * np.log(0.8), abs=0.03)
