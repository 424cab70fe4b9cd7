"""Parts of an audience, Shapley values and hidden units."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.experiment.conditions import Range, compile_conditions
from pagebandit.model.explain.descriptions import describe, hidden_layer_text
from pagebandit.model.explain.parts import Cuts
from pagebandit.model.explain.scoring import Scorer
from pagebandit.model.explain.shapley import shapley
from pagebandit.model.policy.encoding import Cross, Encoding, Ranks, Vocabulary
from pagebandit.model.policy.network import Body, Heads
from pagebandit.model.policy.network_policy import Network, NetworkPolicy
from tests.experiments import experiment

SHOP = experiment(context={"source": "category", "member": "flag", "cart": "number"})
NUMBERS = st.floats(-1e15, 1e15) | st.integers(0, 5).map(float)
CONTEXTS = st.tuples(
    st.sampled_from(["ads", "7", "a b", None]), st.none() | st.booleans(), st.none() | NUMBERS
)


@given(st.lists(CONTEXTS, max_size=80))
def test_a_parts_conditions_pick_exactly_its_members(contexts):
    cuts = Cuts.of(SHOP, contexts, rarest=2)
    simplest = [part for part in cuts.simplest() if cuts.readable(part)]
    for part in simplest + [near for one in simplest[-3:] for near in cuts.near(one)]:
        holds = compile_conditions(cuts.conditions(part), SHOP.live_fields, "segment")
        assert cuts.members(part).tolist() == list(map(holds, contexts))


def test_the_priors_of_all_parts_add_up_to_no_more_than_one():
    cuts = Cuts.of(SHOP, list(product("abcd", [True, False], [1.0, 2.0, 3.0, 4.0])), rarest=1)
    subsets = [frozenset(codes) for n in range(1, 5) for codes in combinations(range(1, 5), n)]
    ranges = [codes for codes in subsets if len(codes) == max(codes) - min(codes) + 1]
    choices = [subsets, [codes for codes in subsets if max(codes) <= 2], ranges]
    every = [
        tuple((at, codes) for at, codes in enumerate(picked) if codes)
        for picked in product(*[[None, *options] for options in choices])
    ]
    assert 0.9 < sum(cuts.prior(part) for part in every if cuts.readable(part)) <= 1


def test_a_value_that_few_visitors_share_is_never_named():
    contexts = [(f"click-{n}" if n % 2 else "ads", None, None) for n in range(200)]
    cuts = Cuts.of(SHOP, contexts, rarest=5)
    assert [cuts.conditions(part) for part in cuts.simplest()] == [{"source": "ads"}]


def test_conditions_read_as_a_sentence():
    conditions = {"source": ["ads", "email"], "member": False, "cart": Range(20.0, 99.5)}
    assert describe(conditions) == (
        "source is ads or email and member is false and cart is at least 20 but below 99.5"
    )


def test_shapley_values_match_their_closed_form():
    def outputs(contexts):
        a, b, c, _ = np.array(contexts).T
        return np.column_stack([1 + 2 * a + 6 * b * c])

    rng = np.random.default_rng(0)
    usual, shares = shapley(outputs, (1.0,) * 4, [(0.0,) * 4], range(4), rng)
    assert (usual.tolist(), shares[:, 0].tolist()) == ([1], [2, 3, 3, 0])


@given(st.integers(0, 1000), st.integers(0, 6), st.integers(1, 9))
def test_contributions_add_up_for_any_network(seed, fields, visitors):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(fields, 2))
    context, *usual = map(tuple, rng.normal(size=(visitors + 1, fields)).tolist())

    def outputs(contexts):
        return np.tanh(np.array(contexts) @ weights)

    mean, shares = shapley(outputs, context, usual, range(fields), rng)
    assert mean == pytest.approx(outputs(usual).mean(axis=0))
    assert mean + shares.sum(axis=0) == pytest.approx(outputs([context])[0])


def test_a_hidden_unit_is_explained_by_the_fields_that_it_reads():
    """Unit 0 is tanh(2 new + 2 mobile - 3), which adds to b's log-odds. Unit 1 is not in use."""
    trial = experiment({"title": "ab"}, context=dict.fromkeys(["new", "mobile", "noise"], "flag"))
    flag = Vocabulary((True,), np.array([[0], [1]], np.float32))
    hidden = np.array([[-3, 0], [2, 0], [2, 0], [0, 5]], np.float32)
    body = Body(Encoding((flag,) * 3), hidden, (2,), np.array([[0, 0], [0, 1]], np.float32))
    sources, columns, weights = np.array([0, 4]), np.array([0, 1]), np.array([-2, 1], np.float32)
    rate, bank = Heads(sources, columns, weights), Heads(sources, columns, weights[None])
    policy = NetworkPolicy(Network(body, rate, bank, trained=True), trial.sizes)
    scorer = Scorer(trial, policy, list(product([True, False], repeat=3)) * 20, now=0)

    why = scorer.why({"new": True, "mobile": True, "noise": True})
    assert why.score.variants == {"title": "b"}
    assert (why.output, why.advantage) == pytest.approx((np.tanh(1) - 2, np.tanh(1)), abs=1e-5)
    half = (np.tanh(1) - np.tanh([1, -1, -1, -3]).mean()) / 2
    shares = {part.field: part.to_advantage for part in why.contributions}
    assert shares == pytest.approx({"new": half, "mobile": half, "noise": 0}, abs=1e-5)
    (unit,) = why.units
    assert unit.fired
    assert hidden_layer_text(why) == "1 of the 1 hidden units in use fired."
    assert sorted(unit.responds_to) == ["up when mobile is true", "up when new is true"]

    other = scorer.why({"new": True, "mobile": False})
    assert (other.score.variants, other.units[0].fired) == ({"title": "a"}, False)


def test_a_cross_is_explained_by_the_visitors_cell():
    """b gains 0.8 for members whose cart is at least 0.1, and there is no hidden layer."""
    trial = experiment({"title": "ab"}, context={"member": "flag", "cart": "number"})
    starts = np.array([np.finfo(np.float32).min, 0.1, 50], np.float32)
    coders = (
        Vocabulary((True, False), np.zeros((3, 0), "f4")),
        Ranks(starts, np.zeros((4, 0), "f4")),
    )
    cells = np.array([[0, 0, 1, 1], [2, 2, 3, 3], [0, 0, 1, 1]])
    encoding = Encoding(coders, (Cross((0, 1), cells, np.eye(4, dtype=np.float32)),))
    body = Body(encoding, np.zeros((5, 0), "f4"), (2,), np.array([[0, 0], [0, 1]], np.float32))
    sources, columns, weights = np.array([0, 4]), np.array([0, 1]), np.array([-2, 0.8], np.float32)
    rate, bank = Heads(sources, columns, weights), Heads(sources, columns, weights[None])
    policy = NetworkPolicy(Network(body, rate, bank, trained=True), trial.sizes)
    scorer = Scorer(trial, policy, list(product([True, False], [0.0, 70.0])), now=0)

    why = scorer.why({"member": True, "cart": 20})
    (found,) = why.combinations
    assert (found.description, found.share) == ("member is true and cart is at least 0.1", 0.25)
    assert (found.to_output, found.to_advantage) == pytest.approx((0.6, 0.6))
    assert sum(part.to_advantage for part in why.contributions) == pytest.approx(0.6, abs=1e-5)
    assert hidden_layer_text(why).startswith("The hidden layer is not in use")
    (found,) = scorer.why({"cart": 0}, {"title": "b"}).combinations
    assert found.description == "member is missing or rare and cart is below 0.1"
    assert found.to_advantage == pytest.approx(-0.2)
