"""The simulator honours the user's file, and its figures are true of its audience."""

import json

import numpy as np
import pytest

from benchmarks import funnels
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.trainer.offline.audience import Oracle
from pagebandit.trainer.offline.forecast import forecast
from pagebandit.trainer.offline.hidden_audience import HiddenAudience
from pagebandit.trainer.offline.simulation import Clock, simulate
from pagebandit.trainer.strategies import with_strategy
from tests.experiments import experiment
from tests.servers import run as command

RULES = [
    {"forbid": {"title": "bold", "button": "blue"}},
    {"variant": {"button": "orange"}, "only": {"cart": {"at_least": 500}}},
]


def simulated(strategy, plan=None, visits=6000, kind="mixed", **audience):
    plan = with_strategy(plan or experiment(), strategy)
    return simulate(plan, HiddenAudience(plan, kind, 0.1, 1, **audience), Clock(visits, 1000), 1)


def test_rules_and_the_holdout_hold():
    run = simulated("even", experiment(context={"cart": "number"}, rules=RULES, holdout=0.3))
    carts, (titles, buttons) = np.array(run.contexts[0])[:, 0], run.pages.T
    assert not ((titles == 1) & (buttons == 2)).any()
    assert carts[buttons == 1].min() >= 500 > carts.min()
    assert (run.groups == 0).mean() == pytest.approx(0.3, abs=0.02)
    assert not run.pages[run.groups == 0].any()
    assert set(run.probabilities[0].round(6)) == {1, 0.2, 0.333333}


def test_only_the_audience_is_simulated():
    plan = experiment(
        context={"medium": "category", "cart": "number", "member": "flag"},
        segments={"big": {"cart": {"at_least": 100}}, "regular": {"medium": "cpc", "member": True}},
        audience={"medium": ["CPC", "social"], "big": True, "regular": False},
    )
    contexts = simulated("even", plan, 500).contexts[0]
    assert {(c[0], c[2]) for c in contexts} == {("cpc", False), ("social", False), ("social", True)}
    assert min(context[1] for context in contexts) >= 100


def test_a_share_of_traffic_gives_that_share_of_the_visits_in_the_same_days(tmp_path):
    file = tmp_path / "quarter.toml"
    file.write_text('name = "q"\ntraffic = 0.25\nfeatures.title.variants = { a = 1, b = 2 }')
    options = "--traffic", 400, "--days", 10, "--strategy", "even", "--json"
    found = json.loads(command("simulate", file, *options).stdout)
    assert (found["visits"], found["days"]) == (1000, 10)


def test_the_control_converts_at_the_given_rate_and_gains_nothing():
    run = simulated("fixed", experiment(context={"source": "category"}), visits=20_000)
    assert run.labels.converted.mean() == pytest.approx(0.1, abs=0.006)
    found = forecast(run, 0)
    assert (found.gained, found.lift, found.days_to_prove) == (0, 0, None)


def test_a_learner_beats_the_even_split_on_the_same_visitors():
    even, learner = (simulated(name, effect=0.6) for name in ("even", "thompson"))
    assert (even.best == learner.best).all()
    assert forecast(even, 0).regret_share == pytest.approx(1, abs=0.05)
    assert forecast(even, 0).days_to_learn is None
    assert forecast(learner, 0).regret_share < 0.5


def test_nothing_is_learned_before_the_delay():
    run = simulated("thompson", experiment(delay="10d"), effect=1.0)
    assert forecast(run, 0).regret_share > 0.8


def test_conversions_that_come_after_the_delay_are_learned_from():
    run = simulated("thompson", experiment(delay="1s"), 12_000, effect=1.0, lag=86400)
    assert (run.best - run.earned)[-2000:].sum() < 0.4 * (run.best - run.even)[-2000:].sum()


def test_a_changing_audience_changes_and_an_independent_one_does_not():
    for kind, same in (("independent", True), ("changing", False)):
        run = simulated("fixed", visits=200, kind=kind)
        assert np.isclose(run.best[0], run.best[-1]) == same


def test_the_best_of_too_many_pages_to_list_is_still_found():
    plan = experiment({f"f{n}": "abcd" for n in range(8)})
    oracle, allowed = Oracle(plan, HiddenAudience(plan, "mixed")), Allowed.everything(plan.sizes)
    worth = oracle.worth(np.zeros(allowed.count, int), allowed.pages)
    assert oracle.yardsticks(0, allowed) == pytest.approx((worth.max(), worth.mean()), rel=0.02)


def test_a_funnel_drops_clickbait_and_matches_its_messages():
    together, apart = funnels.as_funnel(16_000, 1), funnels.as_separate_experiments(16_000, 1)
    assert together.clickbait < 0.1
    assert apart.clickbait > 0.9
    assert together.matched > 0.85
    assert together.sales > 1.3 * apart.sales


def test_the_command_races_strategies_and_draws_them():
    race = ["simulate", "examples/shop.toml", "--traffic", 200, "--strategy", "even"]
    found = json.loads(command(*race, "--strategy", "thompson", "--runs", 2, "--json").stdout)
    assert (found["measure"], found["visits"]) == ("EUR", 14 * 200)
    assert found["strategies"].keys() == {"even", "thompson"}
    assert found["strategies"]["even"]["regret"] > 0
    assert "* even  = best page for each visitor" in command(*race).stdout
    assert command(*race, "--rate", "5").stderr.startswith("error: --rate: must be between")
