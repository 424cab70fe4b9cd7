"""What is particular to each classic strategy. All that they share is in the contract test."""

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.tree import DecisionTreeRegressor

from pagebandit.model.credit.visits import Labels
from pagebandit.model.experiment.groups import STRATEGIES
from pagebandit.model.policy.partitions import Nearest
from pagebandit.model.refusal import Refusal
from pagebandit.trainer.baselines.clusters import plain_tree
from pagebandit.trainer.baselines.fixed import FixedLearner
from pagebandit.trainer.baselines.gas import grow_gas
from pagebandit.trainer.baselines.tally import Tally
from pagebandit.trainer.offline.hidden_audience import HiddenAudience
from pagebandit.trainer.offline.simulation import Clock, simulate
from pagebandit.trainer.strategies import learns_from, publish_all, with_strategy
from tests.experiments import experiment
from tests.trainer.trial import AUDIENCE, FEATURES, Trial, tastes, titles


def test_a_tally_matches_counting_by_hand_through_corrections():
    rng, tally = np.random.default_rng(0), Tally()
    keys = rng.integers(5, size=600) * 1000
    before, after = (
        Labels(won, won * rng.uniform(5, 20, 600), np.zeros(600))
        for won in rng.random((2, 600)) < 0.3
    )
    before.values[before.converted.argmax()] = 1e15
    for rows in np.split(np.arange(600), 6):
        tally.add(keys[rows], before.take(rows), shown=1, sign=1)
    tally.add(keys, before, shown=0, sign=-1)
    tally.add(keys, after, shown=0, sign=1)
    totals = tally.read(np.array([0, 3000, 7]), revenue=True)
    assert totals.visits.tolist() == [sum(keys == 0), sum(keys == 3000), 0]
    assert totals.conversions[1] == after.converted[keys == 3000].sum()
    assert totals.yields[1] == pytest.approx(after.values[keys == 3000].sum())


def test_ab_ships_each_feature_as_its_own_test_ends_and_splits_the_rest_evenly():
    trial = Trial({"strategy": "ab", "explore": 0.02}).run(1500, titles(0.05, 0.25, 0.05))
    assert trial.chances(0)[1] == pytest.approx(0.98 + 0.02 / 3)
    assert trial.chances(1) == pytest.approx([0.5, 0.5])


def test_ab_without_a_difference_ends_at_the_textbook_sample_size():
    # For 20% against 24%, at 5% two-sided and 80% power, tables give about 1,600 per variant.
    trial = Trial({"strategy": "ab"}, {"title": "ab"}).run(2750, titles(0.2, 0.2), batch=250)
    assert trial.chances() == pytest.approx([0.5, 0.5])
    assert trial.run(1000, titles(0.2, 0.2), batch=250).chances().max() > 0.95


def test_ab_seldom_stops_early_on_identical_variants_however_often_it_looks():
    group, early = {"strategy": "ab", "confidence": 0.9}, 0
    for seed in range(60):
        trial = Trial(group, {"title": "abc"}, seed)
        visits = trial.serve(3000)
        labels = trial.labels(visits, titles(0.2, 0.2, 0.2))
        for rows in np.split(np.arange(3000), 20):
            trial.learner.learn(visits.take(rows), labels.take(rows), 0)
            policy = trial.learner.publish(0)
        early += policy.random_share(trial.view, 0) < 1
    assert early <= 6


def test_thompson_shows_a_variant_as_often_as_it_is_likely_to_be_best():
    # 60 against 50 of 1,000 each: z is 0.98, and a little less after the prior, so about 82%.
    shares = []
    for seed in range(20):
        trial = Trial({"strategy": "thompson"}, {"title": "ab"}, seed)
        visits = replace(trial.serve(2000), pages=np.repeat([0, 1], 1000).astype(np.uint8)[:, None])
        trial.learn(visits, Labels.at_once(np.r_[np.arange(1000) < 60, np.arange(1000) < 50]))
        shares.append(trial.chances()[0])
    assert np.mean(shares) == pytest.approx(0.82, abs=0.035)


def test_genetic_breeds_a_page_that_it_began_without_and_converges():
    features = {f"f{f}": "abc" for f in range(6)}
    trial = Trial({"strategy": "genetic"}, features)
    assert not (trial.learner.state.populations[0].pages == 2).all(axis=1).any()
    trial.run(20_000, lambda pages, _: 0.8 * 0.65 ** (pages != 2).sum(axis=1), batch=200)
    assert [trial.chances(f)[2] for f in range(6)] == pytest.approx([0.95 + 0.05 / 3] * 6)


def test_genetic_pursues_each_segments_own_goal():
    trial = Trial({"strategy": "genetic", "per_segment": True, "goals": {"mobile": "signup"}})
    for _ in range(6):
        visits = trial.serve(500)
        signed = trial.labels(visits, titles(0.1, 0.1, 0.4)).converted
        events = [("signup",) if did else () for did in signed]
        trial.learn(visits, replace(trial.labels(visits, titles(0.1, 0.4, 0.1)), events=events))
    assert (trial.favourite(device="mobile"), trial.favourite(device="desktop")) == (2, 1)


@pytest.mark.parametrize(("half_life", "winner"), [("10m", 2), ("52w", 1)])
def test_clusters_weigh_recent_visits_more(half_life, winner):
    trial = Trial({"strategy": "clusters", "half_life": half_life, "explore": 1})
    trial.run(8000, titles(0.1, 0.3, 0.1), batch=4000)  # a visit a second
    assert trial.run(3000, titles(0.1, 0.1, 0.3), batch=3000).favourite() == winner


@pytest.mark.parametrize("strategy", ["clusters", "svr", "svm"])
def test_a_threshold_on_a_number_with_endless_values_is_found(strategy):
    trial = Trial({"strategy": strategy}, context={"device": "category", "cart": "number"})
    contexts = [("desktop", cart, False) for cart in trial.rng.lognormal(3.7, 1, 6000).tolist()]
    visits = trial.serve(6000, contexts)
    large = np.array([cart > 60 for _, cart, _ in contexts])
    trial.learn(visits, Labels.at_once(trial.rng.random(6000) < tastes(visits.pages, large)))
    pages = trial.policy.candidates([("desktop", 15.0), ("desktop", 300.0)], trial.learner.allowed)
    assert pages[:, 0, 0].tolist() == [2, 1]


def test_the_served_tree_puts_visitors_where_scikit_learn_does():
    inputs = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    model = DecisionTreeRegressor(max_leaf_nodes=9).fit(inputs, np.sin(inputs).sum(axis=1))
    leaves = np.unique(model.apply(inputs), return_inverse=True)[1]
    assert plain_tree(model).parts(inputs).tolist() == leaves.tolist()


def test_growing_gas_gives_each_blob_a_unit():
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [10, 0], [0, 10], [10, 10]])
    points = centres.repeat(50, axis=0) + rng.normal(size=(200, 2))
    units = grow_gas(points, np.ones(200), 4, rng)
    nearest = Nearest(units, np.arange(4)).parts(centres)
    assert np.abs(units[nearest] - centres).max() < 1.5


@pytest.mark.parametrize("source", ["even", "thompson", "network"])
def test_a_frozen_page_is_the_other_groups_best_and_then_stays(source):
    teacher = Trial({"strategy": source})
    groups = {"learner": teacher.group, "frozen": {"strategy": "fixed", "best_of": "learner"}}
    groups["frozen"]["after"] = 100
    view = experiment(FEATURES, groups=groups, **AUDIENCE).view(0, "frozen")
    frozen = FixedLearner(view, 0)

    def title():
        policies = publish_all({(0, "frozen"): frozen, (0, "learner"): teacher.learner}, 0)
        return policies[0, "frozen"].page[0]

    teacher.run(1500, titles(0.1, 0.3, 0.1))
    frozen.learn(teacher.serve(100), Labels.at_once(np.zeros(100)), 0)
    assert title() == 1
    teacher.policy = Trial({"strategy": "even"}).policy
    visits = teacher.serve(6000)
    teacher.learn(visits, teacher.labels(visits, titles(0.1, 0.02, 0.5)))
    frozen = FixedLearner.restore(view, frozen.save())
    assert (teacher.favourite(), title()) == (2, 1)


def test_only_the_network_learns_from_the_holdout():
    _, network, ab = experiment(groups={"n": {}, "a": {"strategy": "ab"}}).groups
    sources = ("n", "a", "holdout", "imported")
    assert [s for s in sources if learns_from(network, s)] == ["n", "holdout", "imported"]
    assert [s for s in sources if learns_from(ab, s)] == ["a", "imported"]


def test_a_race_uses_the_files_own_options():
    groups = {"n": {"share": 0.7}, "a": {"strategy": "ab", "lift": 0.5}}
    own = experiment(groups=groups, holdout=0.1)
    alone = with_strategy(own, "ab")
    assert (alone.options.lift, [g.share for g in alone.groups]) == (0.5, [0.1, 0.9])
    with pytest.raises(Refusal, match="there are: network, fixed"):
        with_strategy(own, "tompson")


@pytest.mark.parametrize(
    ("group", "key", "says"),
    [
        ({"strategy": "tompson"}, "strategy", '"thompson"'),
        ({"strategy": "genetic", "populaton": 8}, "populaton", "spelling"),
        ({"strategy": "ab", "method": "gas"}, "method", "confidence, lift, explore"),
        ({"per_segment": False}, "per_segment", "'network'"),
        ({"strategy": "svr", "explore": 0}, "explore", ">= 0.001"),
        ({"strategy": "clusters", "half_life": "soon"}, "half_life", "not a duration"),
        ({"strategy": "clusters", "method": "segments"}, "method", "named segments"),
        ({"strategy": "genetic", "goals": {"x": "signup"}}, "goals", "per_segment"),
        ({"strategy": "fixed", "page": {"title": "z"}}, "page", "no variant 'z'"),
        ({"strategy": "fixed", "page": {"title": "b", "button": "y"}}, "page", "rules[0] forbids"),
        ({"strategy": "fixed", "best_of": "g"}, "best_of", "there are: other"),
        ({"strategy": "fixed", "best_of": "other", "page": {}}, "best_of", "either"),
        ({"strategy": "fixed", "after": 5}, "after", "needs `best_of`"),
    ],
)
def test_a_wrong_option_is_refused_by_name(group, key, says):
    rules = [{"forbid": {"title": ["b", "c"], "button": "y"}}]
    with pytest.raises(Refusal) as refused:
        experiment(FEATURES, groups={"g": group, "other": {}}, rules=rules)
    assert refused.value.field == f"groups.g.{key}"
    assert says in refused.value.message


def test_classic_strategies_run_side_by_side_in_a_funnel():
    sections = {
        "hook": {"variants": {"a": 1, "b": 2}},
        "pitch": {"variants": {"x": 1, "y": 2}, "step": "landing"},
    }
    groups = {name: {"strategy": name} for name in STRATEGIES if name != "network"}
    groups["fixed"]["page"] = {"hook": "b", "pitch": "y"}
    funnel = experiment(sections=sections, steps=["lead", "landing"], groups=groups, holdout=0)
    run = simulate(
        funnel, HiddenAudience(funnel, "independent", 0.2, effect=1), Clock(24_000, 3000)
    )
    for index, group in enumerate(funnel.groups[1:], 1):
        late = np.flatnonzero(run.groups == index)[-500:]
        if group.name == "fixed":
            assert (run.pages[late] == 1).all()
        elif group.name != "even":
            assert (run.earned - run.even)[late].sum() > 0.5 * (run.best - run.even)[late].sum()
