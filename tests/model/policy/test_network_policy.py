"""The network's policy, on weights that are made up here."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from msgspec.structs import replace

from pagebandit.model.experiment.allowed import Allowed, Block
from pagebandit.model.policy.encoding import Encoding, Ranks, Vocabulary
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.network import Body, Heads
from pagebandit.model.policy.network_policy import Network, NetworkPolicy
from pagebandit.model.policy.page_search import Ascent, ExhaustiveSearch
from pagebandit.model.policy.policies import decode_policy, encode_policy, first_policy
from tests.experiments import experiment

CONTEXTS = [("ads", 3.0), ("mail", -1e15), ("unknown", None), ("ads",), (), ("mail", 1.0, True)]


def made_up(sizes, rng):
    """Every head and pair weight is in use, and the contrasts are plain indicators."""
    vocabulary = Vocabulary(("ads", "mail"), rng.normal(size=(3, 2)).astype(np.float32))
    ranks = Ranks(np.float32([-3e38, 2]), rng.normal(size=(3, 1)).astype(np.float32))
    contrasts = np.eye(sum(sizes), sum(sizes) + 1, 1, dtype=np.float32)
    hidden = rng.normal(size=(4, 2)).astype(np.float32)
    body = Body(Encoding((vocabulary, ranks)), hidden, sizes, contrasts)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    cells = [(source, column) for source in range(6) for column in range(sum(sizes) + 1)]
    cells += [(7 + a, 1 + b) for a, b in combinations(range(sum(sizes)), 2) if owner[a] < owner[b]]
    bank = Heads(*np.array(cells).T, rng.normal(size=(12, len(cells))).astype(np.float32))
    return NetworkPolicy(
        Network(body, replace(bank, weights=bank.weights[0]), bank, 1e3, True), sizes
    )


def restricted(sizes, rng):
    """Features 0 and 2 are tied, and feature 1 is pinned."""
    tied = rng.permutation(Allowed.everything((sizes[0], sizes[2])).pages)[:5]
    free = Allowed.everything(sizes).blocks[3:]
    return Allowed(sizes, (Block((0, 2), tied), Block((1,), np.uint8([[1]])), *free))


@pytest.mark.parametrize("seed", range(3))
def test_each_candidate_is_the_best_allowed_page_by_the_forward_pass(seed):
    rng, sizes = np.random.default_rng(seed), (3, 2, 3, 4)
    policy = made_up(sizes, rng)
    body, bank = policy.network.body, policy.network.bank
    for allowed in (Allowed.everything(sizes), restricted(sizes, rng)):
        for context, pages in zip(CONTEXTS, policy.candidates(CONTEXTS, allowed), strict=True):
            inputs, shown = (
                body.encoding.inputs([context] * allowed.count),
                body.shown(allowed.pages),
            )
            for weights, page in zip(bank.weights, pages, strict=True):
                logits = replace(bank, weights=weights).logits(body, inputs, shown)
                assert page.tolist() == allowed.pages[logits.argmax()].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_ascent_keeps_to_the_rules_and_mostly_finds_the_best_page(seed):
    rng, sizes = np.random.default_rng(seed), (3, 2, 3, 4, 3, 4)
    allowed = restricted(sizes, rng)
    pairs = {
        (f, g): rng.normal(0, 0.7, (16, sizes[f], sizes[g])) for f, g in combinations(range(6), 2)
    }
    own = rng.normal(size=(20, 16, sum(sizes))).astype(np.float32)
    climbed = Ascent(allowed, pairs).best(own)
    assert allowed.holds(climbed.reshape(-1, 6)).all()
    assert (climbed == ExhaustiveSearch(allowed, pairs).best(own)).all(axis=2).mean() > 0.8


def test_a_visitors_candidates_do_not_depend_on_the_batch():
    sizes = (4, 4, 4, 4, 4)
    policy, allowed = made_up(sizes, np.random.default_rng(0)), Allowed.everything(sizes)
    alone = np.concatenate([policy.candidates([context], allowed) for context in CONTEXTS])
    assert np.array_equal(policy.candidates(CONTEXTS * 400, allowed), np.tile(alone, (400, 1, 1)))
    assert policy.candidates([], allowed).shape == (0, 12, 5)


def test_the_first_policy_splits_evenly_and_predicts_the_prior():
    new = experiment(exploration={"start": 0.2})
    policy = decode_policy(encode_policy(first_policy("network", new)), new)
    allowed = Allowed.everything(new.sizes)
    menu = offer(policy.candidates, [()] * 6, allowed, policy.random_share(new, 0.0))
    assert menu.probabilities(allowed.pages) == pytest.approx([1 / 6] * 6)
    prediction = policy.predict([()] * 6, allowed.pages)
    assert prediction.rates == pytest.approx([0.047] * 6, abs=0.001)
    assert prediction.spend is None


def test_a_stored_policy_explores_the_slots_of_a_later_version():
    old = experiment({"title": "abc", "image": "xy"})
    policy = made_up(old.sizes, np.random.default_rng(0))
    new = experiment({"title": "abcd", "image": "xy", "button": "pqr"}, after=old)
    loaded = decode_policy(encode_policy(policy), new)
    pages = loaded.candidates(CONTEXTS, Allowed.everything(new.sizes))
    assert (pages[:, :, 0] == 3).mean() >= 1 / 4
    assert np.bincount(pages[0, :, 2]).tolist() == [4, 4, 4]
    before = policy.predict(CONTEXTS, np.uint8([[2, 1]] * 6)).rates
    assert loaded.predict(CONTEXTS, np.uint8([[2, 1, 2]] * 6)).rates == pytest.approx(before)


def test_policies_need_neither_scipy_nor_tensorflow():
    code = "import sys, pagebandit.model.policy.policies"
    code += "; print({'scipy', 'tensorflow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
