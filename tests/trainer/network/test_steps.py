"""TensorFlow's part, against NumPy and closed forms."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

from pagebandit.model.network import forward
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.gaussian import Evidence, Prior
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


def test_linearising_gives_the_logistic_curvature_and_pull():
    rng = np.random.default_rng(0)
    sources, shown, logits = rng.normal(size=(50, 3)), rng.normal(size=(50, 2)), rng.normal(size=50)
    trials, won = rng.uniform(1, 3, 50), rng.integers(0, 2, 50)
    rows, columns = np.array([0, 2, 1]), np.array([1, 0, 1])
    curvature, pull = steps.linearise(sources, shown, rows, columns, logits, trials, won)
    design, rates = sources[:, rows] * shown[:, columns], expit(logits)
    bend = trials * rates * (1 - rates)
    assert curvature == pytest.approx(design.T * bend @ design, abs=1e-4)
    assert pull == pytest.approx(design.T @ (bend * logits + won - trials * rates), abs=1e-4)


def test_evidence_agrees_with_a_linear_model_whose_level_is_integrated_out():
    rng = np.random.default_rng(0)
    x, y = np.c_[np.ones(12), rng.normal(size=(12, 2))], rng.normal(size=12)
    prior = Prior(rng.normal(size=3), rng.uniform(0.5, 2, 3))
    evidence = Evidence(x.T @ x, x.T @ y)
    evidence = evidence.without_level(evidence.tie, 4.0)
    noise = np.eye(12) + 1 / 4.0
    total = x * prior.variances @ x.T + noise
    gain = (x * prior.variances).T @ np.linalg.inv(total)
    found = evidence.posterior(prior)
    assert found.mean == pytest.approx(prior.centre + gain @ (y - x @ prior.centre))
    covariance = np.diag(prior.variances) - gain @ x * prior.variances
    assert found.root().T @ found.root() == pytest.approx(covariance)
    marginal = multivariate_normal(x @ prior.centre, total).logpdf(y)
    nil = multivariate_normal(cov=noise).logpdf(y)
    assert evidence.log_marginal(prior) == pytest.approx(marginal - nil)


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
