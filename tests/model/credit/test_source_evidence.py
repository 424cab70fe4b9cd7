"""Which sources are set aside, in seeded simulations."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaln, xlog1py, xlogy

from pagebandit.model.credit.source_counts import Rate
from pagebandit.model.credit.source_evidence import log_odds
from tests.addresses import SHARED, Judge, honest_sources
from tests.experiments import experiment

PLAIN = experiment({"title": "ab"}, holdout=0.1, guardrails={"error": {}})
RATES, HOSTILE = np.array([0.06, 0.05]), 5000


def play(world, behave, hostile=0, rounds=20, each=200, share_of_b=0.5, seed=0):
    """`behave(sources, variants, holdout, luck)` gives the events. Hostile ones send 5 a round."""
    rng, judge = np.random.default_rng(seed), Judge(PLAIN)
    for _ in range(rounds):
        honest = np.zeros(each, int) if world == "keyed" else honest_sources(world, each, rng)
        sources = np.r_[honest, HOSTILE + np.arange(hostile).repeat(5)]
        holdout = rng.random(len(sources)) < 0.1
        variants = (rng.random(len(sources)) < share_of_b) * ~holdout * 1
        events = behave(sources, variants, holdout, rng.random(len(sources)))
        judge.round(sources, variants, events, holdout)
    return judge


def is_hostile(sources):
    return (sources >= HOSTILE) & (sources < HOSTILE + 100)


@pytest.mark.parametrize("world", SHARED)
@pytest.mark.parametrize("scale", [0.1, 1, 5])
def test_shared_addresses_all_count_even_one_that_converts_three_times_as_well(world, scale):
    def behave(sources, variants, holdout, luck):
        rates = scale * RATES[variants] * np.where(sources == 1, 3, 1)
        return {"conversion": luck < rates, "error": luck > 0.98}

    assert play(world, behave, rounds=10, each=400).verdicts == {}


def test_an_office_that_converts_on_one_variant_alone_is_doubted_and_still_counts():
    def behave(sources, variants, holdout, luck):
        return {"conversion": luck < np.where(sources == 1, 0.14 * variants, RATES[variants])}

    assert play("one office", behave, each=400).verdicts == {1: "doubted"}


@pytest.mark.parametrize("world", ["one proxy", "40 relays", "60 offices"])
@pytest.mark.parametrize("harm", [0.1, 1])
def test_harm_that_a_variant_really_does_is_not_blamed_on_its_visitors(world, harm):
    assert not play(world, lambda s, variants, h, luck: {"error": luck < harm * variants}).verdicts


def test_a_proxy_is_not_judged_by_a_keyed_batch_that_never_converted():
    rng, judge = np.random.default_rng(0), Judge(PLAIN)
    judge.round(np.zeros(5000, int), rng.integers(2, size=5000), {})
    for _ in range(20):
        variants = rng.integers(2, size=500)
        won = rng.random(500) < np.array([0.7, 0.1])[variants]
        judge.round(np.ones(500, int), variants, {"conversion": won})
    assert judge.verdicts == {}


ATTACKS = {
    "converts on the worse page": lambda variants, holdout: {"conversion": variants == 1},
    "converts on every page": lambda variants, holdout: {"conversion": variants >= 0},
    "errs outside the holdout": lambda variants, holdout: {"error": ~holdout},
    "displays only the better page": lambda variants, holdout: {"display": variants == 0},
}


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize(
    ("world", "hostile", "share_of_b"),
    [
        ("a carrier", 1, 0.5),
        ("a carrier", 4, 0.1),
        ("8 campus addresses", 4, 0.5),
        ("40 relays", 4, 0.5),
    ],
)
def test_hostile_addresses_are_set_aside_and_no_others(attack, world, hostile, share_of_b):
    def behave(sources, variants, holdout, luck):
        honest = {"conversion": luck < RATES[variants], "error": luck > 0.98, "display": luck > -1}
        made_up = {"conversion": False, "error": False, "display": True}
        made_up |= ATTACKS[attack](variants, holdout)
        return {e: np.where(is_hostile(sources), made_up[e], had) for e, had in honest.items()}

    judge = play(world, behave, hostile, rounds=40, each=100, share_of_b=share_of_b)
    assert judge.verdicts == dict.fromkeys(range(HOSTILE, HOSTILE + hostile), "set_aside")


def test_a_source_that_came_first_is_judged_once_there_are_others_to_compare_it_with():
    rng, judge = np.random.default_rng(0), Judge(PLAIN)
    judge.round(np.full(200, HOSTILE), np.arange(200) % 2, {"conversion": np.arange(200) % 2 == 1})
    assert judge.verdicts == {}
    judge.round(np.zeros(2000, int), np.arange(2000) % 2, {"conversion": rng.random(2000) < 0.05})
    assert judge.verdicts == {HOSTILE: "set_aside"}


rates = st.tuples(st.integers(0, 60), st.integers(0, 60)).map(lambda n: Rate(n[0], sum(n)))


@given(rates, rates, st.floats(0.02, 0.4), st.floats(1, 20), st.floats(0.4, 1))
def test_the_closed_form_finds_the_likeliest_honest_rates(inside, rest, always, ratio, ceiling):
    if not inside.hits:
        return
    p, q = np.meshgrid(*[np.linspace(0, 1, 301)] * 2)
    q = np.where(p > always, np.maximum(q, p / ratio), q)
    p = np.minimum(p, ceiling)
    best = sum(xlogy(k, r) + xlog1py(n - k, -r) for (k, n), r in ((inside, p), (rest, q))).max()
    mixture = sum(
        math.log(0.5 * pure + 0.5 * math.exp(betaln(k + 0.5, n - k + 0.5)) / math.pi)
        for (k, n), pure in ((inside, inside.hits == inside.trials), (rest, not rest.hits))
    )
    found = log_odds(inside, rest, always, ratio, ceiling)
    # A grid can only miss the best honest rates, and so overstate the evidence a little.
    assert found <= mixture - best + 1e-6
    assert found > mixture - best - 10 * (1 + ratio) / 20 or mixture - best < 0.5
