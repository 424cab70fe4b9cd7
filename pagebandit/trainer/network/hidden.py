"""The shared hidden layer, trained by Adam on what the heads' other terms leave unexplained.

Its units become sources of the heads only while they predict visits that they were not trained on.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import activations, read_out, sigmoid
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.design_matrix import Pooled

# More units, steps and visits per step find subtler groups of visitors, and slow every refit.
UNITS, STEPS, BATCH = 8, 60, 1024
FEWEST_CONVERSIONS = 60  # before which it has no hope of earning a place
# Nats gained on new visits. A lower bar lets it help sooner, and sometimes lets noise in.
EARNED = 3.0
# Of the score at each refit. Once everyone gets the page that the layer favours, new visits say
# little of it, so faster fading drops a useful layer; slower keeps a useless one.
FADING = 0.9
# Until it has earned a place, it is trained only when the conversions have grown by this factor.
RESTING = 1.8
SAMPLE = 4096  # visits by which the weights are carried over to a new encoding


class HiddenLayer(Struct, frozen=True):
    weights: Array  # (inputs, units)
    output: Array  # (units, page columns); it serves training alone, as the heads learn their own
    score: float
    conversions: float  # when it was last trained

    @property
    def earned(self) -> bool:
        return self.score > EARNED


def scored(last: HiddenLayer, fresh: Pooled) -> HiddenLayer:
    """By what it gains on visits that it was not trained on, whose logits are those without it."""
    units = activations(np, last.weights, fresh.inputs[:, : len(last.weights)])
    added = read_out(np, last.output, units, fresh.shown)
    gain = _fit(fresh, fresh.logits + added) - _fit(fresh, fresh.logits)
    return replace(last, score=float(np.clip(FADING * last.score + gain, -EARNED, 5 * EARNED)))


def retrain(
    last: HiddenLayer | None, old_inputs: Array, replay: Pooled, rng: np.random.Generator
) -> HiddenLayer | None:
    """`old_inputs` are the same rows as `last` knew them. The logits are those without it."""
    offsets = replay.logits
    inputs, columns = replay.inputs.shape[1], replay.shown.shape[1]
    conversions = min(replay.won.sum(), replay.trials.sum() - replay.won.sum())
    if inputs == 1 or conversions < FEWEST_CONVERSIONS:
        return None
    if last is None or last.output.shape[1] != columns:
        length = np.linalg.norm(replay.inputs) / np.sqrt(len(offsets))
        weights = rng.normal(0, 1.2 / length, (inputs, UNITS))
        output, score = rng.normal(0, 0.01, (UNITS, columns)), 0.0
    else:
        weights = _carry_over(last.weights, old_inputs[:, : len(last.weights)], replay.inputs, rng)
        output, score = last.output, last.score
        if last.score < 0 and last.conversions <= conversions < RESTING * last.conversions:
            return replace(last, weights=weights.astype(np.float32))
        # A unit that the penalties have silenced has no gradient, so it starts again.
        idle = np.linalg.norm(weights[1:], axis=0) < 0.2
        weights[:, idle] = rng.normal(0, 0.7, (inputs, idle.sum()))
    # Surprising visits are replayed more often and weigh less, which steadies the gradient.
    rates = sigmoid(offsets)
    odds = np.abs(replay.won - replay.trials * rates) + replay.trials * rates * (1 - rates) + 1e-9
    chances = odds.astype(float) / odds.sum(dtype=float)
    batches = rng.permutation(
        np.repeat(np.arange(len(odds)), rng.multinomial(STEPS * BATCH, chances))
    )
    scale = 1 / (BATCH * chances)
    weights, output = steps.adam(
        weights,
        output,
        replay.inputs,
        replay.shown,
        offsets,
        replay.trials * scale,
        replay.won * scale,
        batches.reshape(STEPS, BATCH),
    )
    trained = HiddenLayer(weights, output, score, float(conversions))
    return trained if np.isfinite(weights).all() else None


def _fit(visits: Pooled, logits: Array) -> float:
    """The log likelihood, at whichever level suits these logits best."""
    rates = sigmoid(logits)
    misfit, bend = visits.won.sum() - visits.trials @ rates, visits.trials @ (rates * (1 - rates))
    logits = logits.astype(float) + np.clip(misfit / (bend + 1), -1, 1)
    return float(visits.won @ logits - visits.trials @ np.logaddexp(0, logits))


def _carry_over(weights: Array, old: Array, new: Array, rng: np.random.Generator) -> Array:
    """The weights on `new` inputs that act most like `weights` did on the `old`."""
    rows = rng.integers(0, len(new), SAMPLE)
    gram = (new[rows].T @ new[rows]).astype(float) + 0.1 * np.eye(new.shape[1])
    return np.linalg.solve(gram, new[rows].T @ (old[rows] @ weights))
