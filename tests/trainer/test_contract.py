"""What every strategy must do behind the two seams."""

import io

import msgspec
import numpy as np
import pytest

from pagebandit.model.arrays import pack
from pagebandit.model.credit.visits import Labels
from pagebandit.model.experiment.groups import STRATEGIES
from pagebandit.trainer.strategies import LEARNERS, PRESETS
from tests.trainer.trial import Trial, tastes, titles

GROUPS = {
    name: {"strategy": group.strategy} | msgspec.to_builtins(group)
    for name, group in PRESETS.items()
    if name != "clusters:kmeans"  # which is what `clusters` is
}
MAIN = list(STRATEGIES)
COUNTING = [name for name in GROUPS if name != "fixed"]  # these come to prefer a page
ADAPTING = [name for name in COUNTING if name != "even"]  # and these show it
PERSONAL = [name for name in ADAPTING if name not in ("ab", "thompson", "genetic")]
B_WINS = titles(0.1, 0.3, 0.1)


def over(names, only=None):
    chosen = [name for name in names if only is None or name in only]
    return pytest.mark.parametrize("group", [GROUPS[name] for name in chosen], ids=chosen)


def test_every_strategy_has_a_learner():
    assert LEARNERS.keys() == STRATEGIES.keys()


@over(COUNTING)
def test_learns_the_best_variant_of_each_feature(group):
    trial = Trial(group).run(5000, lambda pages, _: B_WINS(pages, _) * (1 + pages[:, 1]))
    assert (trial.favourite(0), trial.favourite(1)) == (1, 1)
    if group["strategy"] != "even":
        assert trial.chances()[1] > 0.7


@over(PERSONAL)
def test_learns_who_likes_what(group):
    trial = Trial(group).run(8000, tastes, batch=1000)
    assert trial.chances(device="mobile")[1] > 0.6
    assert trial.chances(device="desktop")[2] > 0.6


@over(COUNTING, MAIN)
def test_late_conversions_count_and_refunds_undo_them(group):
    trial = Trial(group)
    visits = trial.serve(4000)
    misses = trial.labels(visits, titles(0, 0, 0))
    first, second = trial.labels(visits, B_WINS), trial.labels(visits, titles(0.1, 0.02, 0.25))
    trial.learn(visits, misses)
    trial.correct(visits, misses, first)
    assert trial.favourite() == 1
    trial.correct(visits, first, second)
    assert trial.favourite() == 2


@over(COUNTING, MAIN)
def test_optimizes_revenue_and_no_single_order_sways_it(group):
    trial = Trial(group, optimize="revenue", currency="EUR")
    visits = trial.serve(3000)
    labels = trial.labels(visits, titles(0.2, 0.3, 0.15), titles(20.0, 20.0, 100.0))
    labels.values[np.flatnonzero(labels.converted & (visits.pages[:, 0] == 0))[0]] = 1e9
    trial.learn(visits, labels)
    assert trial.favourite() == 2


@over(GROUPS)
def test_a_restored_learner_goes_on_exactly_as_it_would_have(group):
    steady, restarted = (Trial(group).run(1000, tastes) for _ in range(2))
    restarted.restart()
    for trial in (steady, restarted):
        trial.run(1000, tastes)
    np.testing.assert_array_equal(steady.serve(200).pages, restarted.serve(200).pages)
    np.testing.assert_allclose(steady.chances(), restarted.chances())


@over(ADAPTING, [*MAIN, "genetic:segments", "clusters:segments"])
def test_live_edits_keep_what_was_learned_and_try_what_is_new(group):
    trial = Trial(group).run(3000, lambda pages, _: 0.1 + 0.2 * pages[:, 1], batch=1000)
    old = trial.serve(300)
    trial.learn(old, Labels.at_once(np.zeros(300)))
    features = {"title": "acd", "button": "xy", "badge": "no"}
    more = {"context": trial.settings["context"] | {"ad": "category"}}
    more["segments"] = trial.settings["segments"] | {"rich": {"cart": {"at_least": 500}}}
    trial.revise(features, **more)
    assert trial.chances()[1] == 0 < trial.chances()[3]  # before the trainer knows
    trial.restart()
    trial.publish()
    assert trial.chances()[1] == 0
    assert trial.chances()[3] > 0.05
    assert trial.favourite(1) == 1
    old = msgspec.structs.replace(old, pages=np.pad(old.pages, [(0, 0), (0, 1)]))
    trial.correct(old, Labels.at_once(np.zeros(300)), trial.labels(old, titles(0.3, 0.3, 0.3)))
    trial.run(
        6000, lambda pages, _: (0.1 + 0.2 * pages[:, 1]) * (1 + (pages[:, 0] == 3)), batch=750
    )
    assert trial.favourite() == 3


@over(GROUPS, MAIN)
def test_never_shows_what_a_rule_bars_however_well_it_would_convert(group):
    rules = [
        {"forbid": {"title": "b", "button": "y"}},
        {"variant": {"title": "c"}, "only": {"device": "mobile"}},
        {"variant": {"button": "y"}, "min_share": 0.2},
    ]
    group = group | {"page": {"title": "c"}} if group["strategy"] == "fixed" else group
    trial = Trial(group, rules=rules).run(3000, titles(0.05, 0.3, 0.5), batch=1000)
    visits = trial.serve(2000)
    title, button = visits.pages.T
    mobile = np.array([context[2] for context in visits.contexts])
    assert not ((title == 1) & (button == 1)).any()
    assert not (title[~mobile] == 2).any()
    assert (title[mobile] == 2).any()
    assert trial.chances(1)[1] >= 0.2 - 1e-9


@over(GROUPS)
def test_logged_probabilities_are_how_often_each_page_is_shown(group):
    trial = Trial(group).run(3000, B_WINS, batch=1000)
    count = 20_000
    visits = trial.serve(count, [("mobile", 40.0, True)] * count)
    pages, firsts, counts = np.unique(visits.pages, axis=0, return_index=True, return_counts=True)
    chances = visits.probabilities[firsts]
    assert len(pages) == (1 if group["strategy"] == "fixed" else 6)  # none is ever given up
    assert chances.sum() == pytest.approx(1)
    assert (np.abs(counts - count * chances) <= 4.5 * np.sqrt(count * chances)).all()


@over(GROUPS)
def test_odd_data_leaves_plain_finite_arrays(group):
    trial = Trial(group, optimize="revenue", currency="EUR")
    trial.publish()
    odd = [(), (None, None, False), ("x" * 100, -1e15, False), ("mobile", 1e15, True)]
    for won, value in [(0, 0.0), (1, 0.0), (1, 1e15), (0, 0.0), (1, 1e-9)]:
        for contexts in (odd[:1], odd * 20):
            count = len(contexts)
            labels = Labels(np.full(count, bool(won)), np.full(count, value), np.zeros(count))
            trial.learn(trial.serve(count, contexts), labels)
    with np.load(io.BytesIO(trial.stored), allow_pickle=False) as arrays:
        assert all(np.isfinite(array).all() for array in arrays.values())
    assert trial.chances().sum() == pytest.approx(1)


@over(GROUPS, MAIN)
def test_memory_is_bounded_even_with_a_new_category_on_every_visit(group):
    trial, sizes = Trial(group, {f"f{f}": "abcd" for f in range(8)}), []
    visits = trial.serve(20_000)
    for round in range(8):
        keys = visits.keys + round * len(visits)
        contexts = [(f"click-{key}", 10.0, False) for key in keys.tolist()]
        pages = trial.rng.integers(4, size=visits.pages.shape, dtype=np.uint8)
        more = msgspec.structs.replace(visits, keys=keys, seen=keys, contexts=contexts, pages=pages)
        trial.learner.learn(more, Labels.at_once(trial.rng.random(len(more)) < 0.05), keys[-1])
        sizes.append(len(pack(trial.learner.save())))
    assert max(sizes[4:]) < 1.25 * max(sizes[:4])
    assert max(sizes) < 4_000_000


@over(GROUPS, MAIN)
def test_forgets_a_visit_and_its_context(group):
    trial = Trial(group).run(1000, B_WINS)
    visit = trial.serve(1, [("ada@example.com", 10.0, False)])
    key = np.array([0x1234_5678_9ABC_DEF0])
    trial.learn(msgspec.structs.replace(visit, keys=key), Labels.at_once(np.ones(1)))
    trial.learner.forget(key)
    trial.publish()
    for data in (pack(trial.learner.save()), trial.stored):
        assert b"ada@example.com" not in data
        assert key.tobytes() not in data
