"""TensorFlow's part, against NumPy and closed forms."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import expit
from scipy.stats import multivariate_normal

from pagebandit.model.policy.network import forward
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.gaussian import Evidence, Prior, PriorBlock
from tests.audiences import Run, by_variant
from tests.experiments import experiment


@pytest.mark.parametrize("seed", range(3))
def test_the_forward_pass_is_the_same_in_numpy_and_under_the_tape(seed):
    rng = np.random.default_rng(seed)
    visits, width, units, columns = rng.integers(2, 9, 4)
    shapes = [
        (width, units),
        (width + units + columns, columns),
        (visits, width),
        (visits, columns),
    ]
    hidden, heads, inputs, shown = (rng.normal(0, 0.5, shape) for shape in shapes)
    won = rng.integers(0, 2, visits)
    logits, slopes = steps.gradient(
        hidden, heads, inputs, shown, np.zeros(visits), np.ones(visits), won
    )
    assert logits == pytest.approx(forward(np, hidden, heads, inputs, shown), abs=1e-5)

    def loss(heads):
        logits = forward(np, hidden, heads, inputs, shown)
        return np.sum(np.logaddexp(0, logits) - won * logits)

    nudge = rng.normal(0, 1e-5, heads.shape)
    change = (loss(heads + nudge) - loss(heads - nudge)) / 2
    assert np.sum(slopes * nudge) == pytest.approx(change, rel=1e-3)


def test_linearising_tallies_gives_the_logistic_curvature_and_pull():
    rng = np.random.default_rng(0)
    sources, shown, levels = (rng.normal(size=shape) for shape in ((9, 3), (9, 2), (4, 2)))
    rows, periods, logits = rng.integers(0, 9, 50), rng.integers(0, 4, 50), rng.normal(size=50)
    trials, won = rng.uniform(1, 3, 50), rng.integers(0, 2, 50)
    used = np.array([0, 2, 1]), np.array([1, 0, 1])
    curvature, pull = steps.linearise(
        sources, shown, levels, *used, rows, periods, logits, trials, won
    )
    design = np.c_[(sources[:, used[0]] * shown[:, used[1]])[rows], levels[periods]]
    rates = expit(logits)
    bend = trials * rates * (1 - rates)
    assert curvature == pytest.approx(design.T * bend @ design, abs=1e-4)
    assert pull == pytest.approx(design.T @ (bend * logits + won - trials * rates), abs=1e-4)


def test_the_posterior_agrees_with_a_linear_model():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 6)), rng.normal(size=12)
    block = np.array([[1, 0.6], [0.6, 2]])
    prior = Prior(
        np.r_[1.0, -2, np.zeros(4)], np.r_[0.5, 3, np.ones(4)], (PriorBlock(2, 2, block),)
    )
    before = block_diag(0.5, 3, np.kron(block, np.eye(2)))
    gain = before @ x.T @ np.linalg.inv(x @ before @ x.T + np.eye(12))
    found = Evidence(x.T @ x, x.T @ y).posterior(prior)
    assert found.mean == pytest.approx(prior.centre + gain @ (y - x @ prior.centre))
    assert found.covariance() == pytest.approx(before - gain @ x @ before)
    root = found.deviations(np.eye(6))
    assert root.T @ root == pytest.approx(before - gain @ x @ before)


def test_the_marginal_likelihood_agrees_with_a_linear_model():
    rng = np.random.default_rng(0)
    x, y, akin = rng.normal(size=(12, 6)), rng.normal(size=12), np.array([[1, 0.6], [0.6, 2]])
    prior = Prior(np.zeros(6), np.ones(6), (PriorBlock(0, 3, akin),))
    gain = Evidence(x.T @ x, x.T @ y).log_marginal(prior)
    real = multivariate_normal(cov=x @ np.kron(akin, np.eye(3)) @ x.T + np.eye(12))
    assert gain == pytest.approx(real.logpdf(y) - multivariate_normal(cov=np.eye(12)).logpdf(y))


def test_the_evidence_about_some_weights_treats_the_others_as_noise():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 6)), rng.normal(size=12)
    prior = Prior(np.zeros(6), np.r_[0.5, 3, np.ones(4)])
    about = Evidence(x.T @ x, x.T @ y).about(slice(2, 6), prior)
    weighed = x[:, 2:].T @ np.linalg.inv(x[:, :2] * [0.5, 3] @ x[:, :2].T + np.eye(12))
    assert about.curvature == pytest.approx(weighed @ x[:, 2:])
    assert about.pull == pytest.approx(weighed @ y)


def test_learners_of_any_shape_share_one_trace_of_each_step():
    def visitors(count, rng):
        return list(map(tuple, rng.random((count, 2)).tolist()))

    for features, context in (({"title": "ab"}, "x"), ({"title": "abc", "image": "xy"}, "xy")):
        numbers = experiment(features, context=dict.fromkeys(context, "number"))
        run = Run(numbers, by_variant(0.2, 0.3, 0.2), visitors)
        for batch in (1, 17, 600, 601):
            run.play(batch, batch)
    assert [graph.experimental_get_tracing_count() for graph in steps.GRAPHS] == [1] * 4


def test_tensorflow_is_silent():
    code = (
        "from pagebandit.trainer.network.steps import newton; print(newton([[4.0]], [2.0])[0][0])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("0.5\n", "")
