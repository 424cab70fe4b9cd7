"""Rules, and the exactness of probabilities under them."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.fixed_policy import FixedPolicy
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.probes import PlannedPolicy
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.draw_cache import DrawCache
from tests.experiments import experiment

FEATURES = {"f": "abc", "g": "abc", "h": "ab"}
PAGES = np.array(list(product(range(3), range(3), range(2))), np.uint8)
FORBIDS = st.lists(
    st.dictionaries(st.sampled_from("fgh"), st.sampled_from("ab"), min_size=1).filter(
        lambda combination: "b" in combination.values()
    ),
    max_size=4,
)


def is_forbidden(page, forbids):
    names = dict(zip("fgh", ("abc"[slot] for slot in page), strict=True))
    return any(combination.items() <= names.items() for combination in forbids)


def rules(*listed, **settings):
    return Rules(experiment(FEATURES, rules=list(listed), **settings))


@given(FORBIDS, st.floats(0, 1), st.integers(0, 17))
def test_forbidden_pages_are_never_drawn_and_the_rest_as_often_as_logged(forbids, share, favourite):
    minimum = {"variant": {"f": "c"}, "min_share": 0.2}
    made = experiment(
        FEATURES, rules=[{"forbid": combination} for combination in forbids] + [minimum]
    )
    allowed = Rules(made).widest
    legal = np.array([not is_forbidden(page, forbids) for page in PAGES])
    assert allowed.holds(PAGES).tolist() == legal.tolist()

    policy = FixedPolicy(PAGES[favourite])
    stated = offer(policy.candidates, [()] * 18, allowed, share).probabilities(PAGES)
    menu = offer(policy.candidates, [()] * 20_000, allowed, share)
    choice = menu.choose(np.random.default_rng(0))
    index = np.ravel_multi_index(choice.pages.T, (3, 3, 2))
    assert legal[index].all()
    assert stated.sum() == pytest.approx(1)
    assert choice.probabilities == pytest.approx(stated[index])
    assert np.bincount(index, minlength=18) / 20_000 == pytest.approx(stated, abs=0.015)
    margins = np.concatenate([np.bincount(column, stated) for column in PAGES.T])
    assert menu.variant_probabilities()[0] == pytest.approx(margins)
    assert margins[2] >= 0.2 - 1e-9


def test_choices_drawn_ahead_follow_each_contexts_own_menu():
    class ByContext(FixedPolicy):
        def candidates(self, contexts, allowed):
            return PAGES[[context[0] for context in contexts]][:, None]

    cache = DrawCache(PlannedPolicy(ByContext(PAGES[0])), 1)
    allowed, rng = rules().widest, np.random.default_rng(0)
    for share in (0.5, 0.1):
        picks = [cache.take([(3,), (7,), (3,)], allowed, share, rng) for _ in range(3000)]
        for column, favourite in enumerate(PAGES[[3, 7, 3]]):
            theirs = [row[column] for row in picks]
            hits = np.array([page == favourite.tobytes() for page, _, _ in theirs])
            expected = (1 - share) * hits + share / 18
            assert hits.mean() == pytest.approx(1 - share + share / 18, abs=0.03)
            assert [probability for _, probability, _ in theirs] == pytest.approx(expected)


def test_a_variant_is_limited_to_its_context_and_its_dates():
    limit = {"variant": {"f": "b"}, "only": {"cart": {"at_least": 50}}, "until": "1970-01-02"}
    compiled = rules(limit | {"from": "1970-01-02"}, context={"cart": "number"})
    cases = [(50.0, 86400), (49.0, 86400), (None, 86400), (50.0, 86399), (50.0, 2 * 86400)]
    assert [compiled.allowed((cart,), now).count for cart, now in cases] == [18, 12, 12, 12, 12]


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ([{"forbid": {"h": ["a", "b"]}}], "no page"),
        ([{"variant": {"f": "a"}, "until": "2030-01-01"}], "no page"),
        ([{"forbid": {"f": "b"}}, {"variant": {"f": "b"}, "min_share": 0.1}], "no page"),
        ([{"variant": {"f": v}, "min_share": 0.6} for v in "bc"], "more than 1"),
        ([{"forbid": {"f": "z"}}], "no variant 'z'"),
        ([{"variant": {"f": "b"}, "only": {"x": 1}}], "not declared"),
        ([{"min_share": 0.1}], "a rule has either"),
    ],
)
def test_rules_that_cannot_hold_are_refused(listed, cause):
    with pytest.raises(Refusal, match=cause):
        rules(*listed)
