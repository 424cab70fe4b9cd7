"""Estimates from logs, against rates that are known."""

import numpy as np
import pytest

from benchmarks import real_logs
from pagebandit.model.refusal import Refusal
from pagebandit.model.stats.off_policy import evaluate, vetted
from pagebandit.store.files.logs import check_even, read_log
from pagebandit.trainer.offline.replay import replay, with_page
from tests.experiments import experiment
from tests.public_data import public


def test_the_estimators_match_a_sum_by_hand():
    found = evaluate(*np.array([[1, 0, 1, 0], [2, 2, 1, 0], [0.5] * 4, [0.25] * 4]))
    assert found.inverse_propensity.estimate == 3 / 4
    assert found.self_normalised.estimate == pytest.approx(3 / 5)
    assert found.doubly_robust.estimate == 0.25 + (1 - 1 + 0.5) / 4
    assert found.effective_sample_size == 25 / 9
    assert found.doubly_robust.low is None  # two conversions


def test_intervals_cover_the_truth_even_with_a_wrong_model():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        mine = rng.random(2000) < 0.2  # the log showed the page that converts at 20%
        rewards = (rng.random(2000) < np.where(mine, 0.2, 0.05)).astype(float)
        found = evaluate(rewards, mine / 0.2, np.full(2000, 0.1), np.full(2000, 0.1))
        estimates = found.inverse_propensity, found.self_normalised, found.doubly_robust
        covered.append([one.low < 0.2 < one.high for one in estimates])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.025)


def test_probabilities_that_cannot_be_right_are_flagged():
    mine, zeros = np.arange(1000) % 5 == 0, np.zeros(1000)
    assert evaluate(zeros, mine / 0.5, zeros, zeros).suspect
    assert not evaluate(zeros, mine / 0.2, zeros, zeros).suspect


def test_a_row_that_carries_nearly_all_the_weight_gives_no_rate_but_a_reason():
    weights, model = np.array([1.0] * 200 + [500]), np.full(201, 0.15)
    found = vetted(evaluate((np.arange(201) % 7 == 0) * 1.0, weights, model, model), 1.0)
    assert [found.inverse_propensity, found.self_normalised, found.doubly_robust] == [None] * 3
    assert "average 3.48, and the effective sample size is 2" in found.warning


def test_no_rate_or_interval_lies_above_one():
    rewards, weights = (np.arange(100) > 0) * 1.0, np.full(100, 2.0)
    found = vetted(evaluate(rewards, weights, rewards * 0, rewards * 0), 1.0)
    assert (found.inverse_propensity, found.self_normalised.high) == (None, 1.0)
    assert "probabilities are wrong" in found.warning


def test_only_a_log_that_is_far_from_even_is_refused_as_one(tmp_path):
    plan, rng = experiment({"title": "ab", "button": "xyz"}), np.random.default_rng(0)

    def check(count, shares):
        pages = zip(rng.choice([*"ab"], count), rng.choice([*"xyz"], count, p=shares), strict=True)
        rows = "".join(f"{title},{button},0\n" for title, button in pages)
        (tmp_path / "log.csv").write_text("title,button,converted\n" + rows)
        check_even(read_log(tmp_path / "log.csv", plan, {})[0], plan, 0.0)

    for count in [3, 30, 300] * 10:
        check(count, None)
    with pytest.raises(Refusal, match=r"far from even: button=z is on \d+ of 300 .* about 100"):
        check(300, [0.2, 0.2, 0.6])


def test_a_skewed_log_gives_a_pages_rate_and_the_learner_finds_each_visitors_page(tmp_path):
    """Each source converts at 30% on its own title and 10% on the other, which the log favours."""
    rng, lines = np.random.default_rng(0), ["group,source,title,probability,converted"]
    for source, luck, chance in zip(
        rng.integers(2, size=6000), *rng.random((2, 6000)), strict=True
    ):
        own = luck < 0.25
        title = "ab"[source if own else 1 - source]
        lines += [f"x,{source},{title},{0.25 if own else 0.75},{chance < 0.1 + 0.2 * own}"]
    (tmp_path / "log.csv").write_text("\n".join([*lines, *["holdout,1,a,1,0"] * 500]))
    plan = experiment({"title": "ab"}, context={"source": "category"})
    log, _ = read_log(tmp_path / "log.csv", plan, {})
    found = replay(plan, log, {"network": plan, "a": with_page(plan, {"title": "a"})}, 0.0)
    assert (found.visits, found.left_out) == (6000, 500)
    assert found.logged.estimate == pytest.approx(0.15, abs=0.015)
    assert found.strategies["a"].doubly_robust.estimate == pytest.approx(0.2, abs=0.025)
    assert 0.25 < found.strategies["network"].doubly_robust.estimate < 0.33


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,0.5,1,", "line 2, column 'title': 'c' is none of the variants"),
        ("a,0,1,", "column 'probability': must be above 0"),
        ("a,50,1,", "column 'probability': must be above 0"),
        ("a,0.5,perhaps,", "column 'conversion': 'perhaps' is not a flag"),
        ("a,0.5,1,-3", "column 'value': must be between"),
        ("", "no visits"),
    ],
)
def test_a_bad_row_is_refused_by_line_and_column(tmp_path, row, message):
    (tmp_path / "log.csv").write_text(f"title,probability,conversion,value\n{row}\n")
    with pytest.raises(Refusal, match=message):
        read_log(tmp_path / "log.csv", experiment({"title": "ab"}), {})


def test_the_open_bandit_figures_are_reproduced():
    found = real_logs.open_bandit(public("open-bandit/bts_men.csv.gz")).strategies["even"]
    assert found.inverse_propensity.estimate == pytest.approx(0.003009, abs=5e-7)
    assert found.self_normalised.estimate == pytest.approx(0.003189, abs=5e-7)
    assert round(found.effective_sample_size) == 656
