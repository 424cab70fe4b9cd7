"""A tanh hidden layer, trained by Adam (Kingma and Ba, 2015) on the other terms' residuals.

Its units become sources of the heads only while they predict visits that they were not trained on.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.policy.encoding import Encoding, Ranks
from pagebandit.model.policy.network import activations, read_out, sigmoid
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.design_matrix import Pooled


class Training(NamedTuple):
    """Training settings. More units and steps find subtler patterns, but slow every refit."""

    units: int
    steps: int
    batch: int
    paces: tuple[float, float]  # Adam's learning rates: (hidden weights, output weights)
    # The penalties are in nats: an L2 penalty on the hidden weights, one on the output weights, and
    # a group lasso on each unit's output, which makes idle units vanish.
    penalties: tuple[float, float, float]


# Categories make a few sharp groups of visitors. Several numbers make a smooth surface, which takes
# more units, longer training and a weaker prior.
FOR_GROUPS = Training(8, 60, 1024, (0.06, 0.015), (0.25, 5.0, 5.0))
FOR_SURFACES = Training(24, 800, 256, (0.03, 0.02), (0.5, 2.0, 0.0))
FEWEST_CONVERSIONS = 60  # With fewer, the layer cannot prove useful, so it is not trained.
# The layer is used once it has gained this many nats of log likelihood on new visits. A lower bar
# lets it help sooner, and sometimes lets noise in.
EARNED = 3.0
# The score is multiplied by this at each refit. Once everyone gets the page that the layer favours,
# new visits say little about it, so faster fading drops a useful layer. Slower fading keeps a
# useless one.
FADING = 0.9
# To save time, a `FOR_GROUPS` layer with a negative score is retrained only when the conversions
# have grown by this factor.
RESTING = 1.8
# A `FOR_SURFACES` layer overfits at first, and the heads will shrink its output. It is therefore
# scored with its output scaled by this factor.
STRENGTH = 0.5
SAMPLE = 4096  # visits by which the weights are carried over to a new encoding


class HiddenLayer(Struct, frozen=True):
    weights: Array  # (inputs, units)
    output: Array  # (units, page columns); it serves training alone, as the heads learn their own
    score: float
    conversions: float  # when it was last trained

    @property
    def earned(self) -> bool:
        return self.score > EARNED

    @property
    def is_surface(self) -> bool:
        return len(self.output) == FOR_SURFACES.units


def scored(last: HiddenLayer, fresh: Pooled) -> HiddenLayer:
    """Adds to the layer's score the log likelihood that it gains on visits it has not seen.

    The logits in `fresh` must be those of the network without the layer.
    """
    units = activations(np, last.weights, fresh.inputs[:, : len(last.weights)])
    added = read_out(np, last.output, units, fresh.shown)
    strength = STRENGTH if last.is_surface else 1.0
    gain = _fit(fresh, fresh.logits + strength * added) - _fit(fresh, fresh.logits)
    return replace(last, score=float(np.clip(FADING * last.score + gain, -EARNED, 5 * EARNED)))


def retrain(
    last: HiddenLayer | None,
    old_inputs: Array,
    encoding: Encoding,
    matrix: Pooled,
    rng: np.random.Generator,
) -> HiddenLayer | None:
    """Trains the layer further, or returns None if there is too little to learn or it diverges.

    `old_inputs` has the rows of `matrix` in the encoding that `last` was trained on. The logits in
    `matrix` must be those of the network without the layer.
    """
    seen, training = _design(encoding)
    inputs, offsets, columns = matrix.inputs[:, seen], matrix.logits, matrix.shown.shape[1]
    conversions = min(matrix.won.sum(), matrix.trials.sum() - matrix.won.sum())
    if len(seen) == 1 or conversions < FEWEST_CONVERSIONS:
        return None
    placed = np.eye(encoding.width, dtype=np.float32)[:, seen]  # other inputs get no weight
    if last is None or last.output.shape != (training.units, columns):
        length = np.linalg.norm(inputs) / np.sqrt(len(offsets))
        weights = rng.normal(0, 1.2 / length, (len(seen), training.units))
        output, score = rng.normal(0, 0.01, (training.units, columns)), 0.0
    else:
        weights = _carry_over(last.weights, old_inputs[:, : len(last.weights)], inputs, rng)
        output, score = last.output, last.score
        resting = training is FOR_GROUPS and last.score < 0
        if resting and last.conversions <= conversions < RESTING * last.conversions:
            return replace(last, weights=placed @ weights.astype(np.float32))
        # A unit that the penalties have silenced has no gradient, so it starts again.
        idle = np.linalg.norm(weights[1:], axis=0) < 0.2
        weights[:, idle] = rng.normal(0, 0.7, (len(seen), idle.sum()))
    # Surprising visits are replayed more often and weigh less, which steadies the gradient.
    rates = sigmoid(offsets)
    odds = np.abs(matrix.won - matrix.trials * rates) + matrix.trials * rates * (1 - rates) + 1e-9
    chances = odds.astype(float) / odds.sum(dtype=float)
    batches = rng.permutation(
        np.repeat(np.arange(len(odds)), rng.multinomial(training.steps * training.batch, chances))
    )
    scale = 1 / (training.batch * chances)
    weights, output = steps.adam(
        weights,
        output,
        inputs,
        matrix.shown,
        offsets,
        matrix.trials * scale,
        matrix.won * scale,
        batches.reshape(training.steps, training.batch),
        np.array(training.paces),
        np.array(training.penalties),
    )
    trained = HiddenLayer(placed @ weights, output, score, float(conversions))
    return trained if np.isfinite(weights).all() else None


def _design(encoding: Encoding) -> tuple[list[int], Training]:
    """Chooses the input columns that the layer sees, and its training settings.

    With several number fields, it sees only the trend of each. It can bend those by itself, and
    their other cosine waves would let it fit noise.
    """
    spans = list(zip(encoding.spans, encoding.coders, strict=True))
    if sum(isinstance(coder, Ranks) and bool(span) for span, coder in spans) < 2:
        return list(range(encoding.width)), FOR_GROUPS
    kept = (span[:1] if isinstance(coder, Ranks) else span for span, coder in spans)
    return [0, *(column for span in kept for column in span)], FOR_SURFACES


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
