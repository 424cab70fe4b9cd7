"""Checkpoints, the bounded buffer, corrections, forgetting and inheritance."""

import numpy as np
import pytest
from msgspec.structs import replace

from pagebandit.model.arrays import pack, unpack
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.policy.policies import encode_policy
from pagebandit.trainer.network import buffer
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.learner import NetworkLearner
from tests.audiences import Run, by_variant
from tests.experiments import experiment

ABC = {"title": "abc"}
CONTEXT = {"source": "category", "cart": "number", "member": "flag"}


def visitors(count, rng):
    columns = rng.choice(["ads", "mail", None], count), rng.random(count), rng.random(count) < 0.5
    return list(zip(*(column.tolist() for column in columns), strict=True))


def same(one, other):
    return one.keys() == other.keys() and all(one[k].tobytes() == other[k].tobytes() for k in one)


def test_a_restored_learner_continues_exactly():
    run = Run(experiment(ABC, context=CONTEXT), by_variant(0.1, 0.2, 0.1), visitors)
    twin = NetworkLearner(run.experiment, 0)
    for _ in range(25):
        twin = NetworkLearner.restore(run.experiment, unpack(pack(twin.save())))
        visits, converted = run.serve(150)
        values, lags = converted * run.rng.exponential([[50], [900]], (2, 150))
        for learner in (run.learner, twin):
            learner.learn(visits, Labels(converted, values, lags), run.now)
        run.publish()
        assert same(run.policy.arrays(), twin.publish(run.now).arrays())
    assert same(run.learner.save(), twin.save())
    assert twin.loss == run.learner.loss


def test_a_checkpoint_restores_into_a_later_version():
    run = Run(experiment(ABC), by_variant(0.05, 0.15, 0.05, 0.05))
    run.play(3000)
    later = experiment({"title": "abcd", "image": "xy"}, run.experiment, context=CONTEXT)
    run.experiment, run.learner = later, NetworkLearner.restore(later, run.learner.save())
    run.publish()
    assert (run.play(1000)[:, 0] == 1).mean() > 0.6  # its contexts are shorter than the fields


def test_memory_is_flat_and_visits_that_left_the_buffer_are_still_corrected():
    run = Run(experiment(ABC, context=CONTEXT), by_variant(0.02, 0.02, 0.02), visitors)
    batches = [run.serve(20_000, random_share=1) for _ in range(8)]
    for visits, converted in batches:
        run.learner.learn(visits, Labels.at_once(converted), run.now)
    assert len(pack(run.learner.save())) < 3_500_000

    def change(before, after):
        for visits, converted in batches:
            rows = np.flatnonzero(~converted & (visits.pages[:, 0] == 2) & (visits.keys % 49 == 0))
            labels = (Labels.at_once(np.full(len(rows), label)) for label in (before, after))
            run.learner.correct(visits.take(rows), *labels, run.now)
        run.publish()
        return run.predicted([0], [2]).rates

    assert change(False, True) == pytest.approx([0.02, 0.04], rel=0.12)
    assert change(True, False) == pytest.approx([0.02, 0.02], rel=0.12)


def test_thinning_keeps_each_variants_totals():
    rng, rows = np.random.default_rng(0), 150_000
    pages = rng.choice(3, (rows, 1), p=[0.9, 0.099, 0.001]).astype(np.uint8)
    ones, won = np.ones(rows, np.float32), (rng.random(rows) < 0.05).astype(np.float32)
    keys = np.arange(rows)
    marks, bold = np.zeros((rows, 8), np.float32), np.zeros(rows, np.uint8)
    full = Buffer(keys, keys * 1.0, marks, pages, bold, ones, won, ones, ones)
    thin = full.thinned(rng)
    assert len(thin) < rows / 3
    for whole, kept in ((ones, thin.shown), (won, thin.won)):
        totals = np.bincount(pages[:, 0], whole)
        assert np.bincount(thin.pages[:, 0], kept) == pytest.approx(totals, rel=0.005)


def test_long_after_the_buffer_is_full_visitors_still_get_their_best_page(monkeypatch):
    monkeypatch.setattr(buffer, "MOST_BYTES", 0)
    monkeypatch.setattr(buffer, "ALWAYS_ROOM_FOR", 5000)

    def rates(contexts, pages):
        liked = np.array([source == "ads" for source, _, _ in contexts])
        return 0.1 + 0.06 * (pages[:, 0] == liked) + 0.06 * (pages[:, 1] == 2)

    run = Run(experiment({"title": "abc", "image": "xyz"}, context=CONTEXT), rates, visitors)
    run.play(5000)
    right = []
    for _ in range(10):
        run.play(30_000, batch=5000)
        right.append(run.right())
    assert np.mean(right) > 0.95


def test_a_forgotten_visit_leaves_nothing_in_the_checkpoint():
    run = Run(experiment(ABC, context=CONTEXT), by_variant(0.1, 0.1, 0.1), visitors)
    run.play(500)
    visits, converted = run.serve(1)
    key = np.array([0x1234_5678_9ABC_DEF0])
    visits = replace(visits, keys=key, contexts=[("ann@example.com", 987.654, True)])
    run.learner.learn(visits, Labels.at_once(converted), run.now)
    traces = [key.tobytes(), b"ann@example.com", np.float32(987.654).tobytes()]
    assert all(trace in pack(run.learner.save()) for trace in traces)
    run.learner.forget(key)
    assert not any(trace in pack(run.learner.save()) for trace in traces)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_weights_stay_finite_whatever_comes(seed):
    rng = np.random.default_rng(seed)
    odd = experiment(
        {"title": "abc", "one": "x"}, context=CONTEXT, optimize="revenue", currency="EUR"
    )
    learner, count = NetworkLearner(odd, seed), 0
    for _ in range(25):
        size = rng.choice([0, 1, 2, 300])
        carts = rng.choice([1e15, -1e15, 0.0, 1e-300, None], size).tolist()
        contexts = [("\u2603", cart, True, "extra")[: rng.integers(5)] for cart in carts]
        pages = rng.integers(0, [rng.integers(1, 4), 1], (size, 2)).astype(np.uint8)
        seen = rng.uniform(0, 1e7, size)
        visits = Visits(count + np.arange(size), seen, contexts, pages, np.zeros(size))
        count += size
        before, after = (
            Labels(
                rng.random(size) < rng.choice([0, 0.5, 1]),
                rng.choice([0, -5, 1e-30, 1e308, np.nan], size),
                rng.choice([0, -1, 5000, 1e12], size),
            )
            for _ in range(2)
        )
        learner.learn(visits, before, rng.uniform(0, 1e7))
        learner.correct(visits, after, before, 1e7)  # not even what it was told before
        if rng.random() < 0.2:
            learner.forget(np.arange(count))
        policy = learner.publish(1e7)
        encode_policy(policy)  # raises on a weight that is not finite
        prediction = policy.predict(contexts, pages)
        assert np.isfinite(prediction.rates).all()
        assert prediction.spend is None or np.isfinite(prediction.spend).all()


def heir(rates, seed=0):
    """Its variants are in another order than its ancestor's, and one of them is new."""
    ancestor = Run(experiment(ABC, name="old"), by_variant(0.06, 0.06, 0.12))
    ancestor.play(6000, batch=1000, random_share=1)
    run = Run(
        experiment({"image": "x", "title": "cbad"}), lambda _, pages: rates[pages[:, 1]], seed=seed
    )
    run.learner.inherit([(ancestor.experiment, unpack(pack(ancestor.learner.save())))])
    run.publish()
    return run


def test_an_heir_starts_from_the_variants_of_the_same_name():
    rates = np.array([0.12, 0.06, 0.06, 0.06])
    shares = np.mean([heir(rates, seed).shares(1) for seed in range(4)], axis=0)
    assert shares[0] > 0.6
    assert shares[3] > 0.03


def test_an_heir_overrules_a_misleading_ancestor():
    run = heir(np.array([0.06, 0.06, 0.12, 0.06]))
    run.play(6000)
    assert run.shares(1)[2] > 0.8
