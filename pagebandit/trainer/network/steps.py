"""All that TensorFlow computes: gradients, curvature, Newton steps and Adam steps.

Each function is traced once per process, for any shape, and holds no variable, so all learners
share it. A visit counts as `trials` chances to convert, of which it took `won`.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Tensor, activations, forward, read_out


@contextmanager
def _no_stderr() -> Iterator[None]:
    """TensorFlow's libraries write notices as they load, before any log level applies."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN is turned off because it caches a kernel for every batch size.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
with _no_stderr():
    import tensorflow as tf

    # The matrices are too small to gain from threads, and the service needs the other cores.
    with suppress(RuntimeError):  # raised if this process has already run TensorFlow
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.set_visible_devices([], "GPU")

VECTOR, MATRIX = tf.TensorSpec([None], tf.float32), tf.TensorSpec([None, None], tf.float32)
INDICES, BATCHES = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)

GRAPHS: list[Any] = []  # every `tf.function` here


def _graph(*signature: Any) -> Callable[[Callable[..., Any]], Callable[..., list[Array]]]:
    """Makes a function of tensors into one of NumPy arrays, traced when it is first called."""

    def wrap(function: Callable[..., Any]) -> Callable[..., list[Array]]:
        graph = tf.function(function, input_signature=signature, autograph=False)
        GRAPHS.append(graph)
        traced = cache(graph.get_concrete_function)

        def run(*arrays: Array) -> list[Array]:
            tensors = [
                tf.convert_to_tensor(np.asarray(array, spec.dtype.as_numpy_dtype))
                for array, spec in zip(arrays, signature, strict=True)
            ]
            # The graphs are small: handing them to a pool of threads costs more than they do.
            with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
                return [result.numpy() for result in traced()(*tensors)]

        return run

    return wrap


def _loss(logits: Tensor, trials: Tensor, won: Tensor) -> Tensor:
    return tf.reduce_sum(trials * tf.nn.softplus(logits) - won * logits)


@_graph(MATRIX, MATRIX, MATRIX, INDICES, INDICES, INDICES, INDICES, VECTOR, VECTOR, VECTOR)
def linearise(
    sources: Tensor,
    shown: Tensor,
    levels: Tensor,
    weight_sources: Tensor,
    weight_columns: Tensor,
    rows: Tensor,
    periods: Tensor,
    logits: Tensor,
    trials: Tensor,
    won: Tensor,
) -> list[Tensor]:
    """Returns the curvature and pull of the loss's quadratic approximation around `logits`.

    The heads' weights come first, and then the levels'. The last five arguments have one entry per
    tally; see `design_matrix.py`.
    """
    with tf.GradientTape() as outer:
        outer.watch(logits)
        with tf.GradientTape() as inner:
            inner.watch(logits)
            loss = _loss(logits, trials, won)
        slope = inner.gradient(loss, logits)
    bend = outer.gradient(slope, logits)
    # (weights, rows), because gathering along the first axis is far quicker.
    design = tf.gather(tf.transpose(sources), weight_sources)
    design *= tf.gather(tf.transpose(shown), weight_columns)
    row_count, period_count = tf.shape(shown)[0], tf.shape(levels)[0]
    bends = tf.math.unsorted_segment_sum(bend, periods * row_count + rows, period_count * row_count)
    bends = tf.reshape(bends, [period_count, row_count])
    heads = tf.matmul(design * tf.reduce_sum(bends, axis=0), design, transpose_b=True)
    both = tf.matmul(design, bends, transpose_b=True) @ levels
    level = tf.matmul(levels, tf.reduce_sum(bends, axis=1, keepdims=True) * levels, True)
    curvature = tf.concat(
        [tf.concat([heads, both], axis=1), tf.concat([tf.transpose(both), level], axis=1)], axis=0
    )
    aim = bend * logits - slope
    pulls = [
        tf.linalg.matvec(design, tf.math.unsorted_segment_sum(aim, rows, row_count)),
        tf.linalg.matvec(levels, tf.math.unsorted_segment_sum(aim, periods, period_count), True),
    ]
    return [curvature, tf.concat(pulls, axis=0)]


@_graph(tf.TensorSpec([None, None], tf.float64), tf.TensorSpec([None], tf.float64))
def newton(precision: Tensor, pull: Tensor) -> list[Tensor]:
    """The quadratic's minimum, and the Cholesky factor of `precision`; NaN if there is none."""
    factor = tf.linalg.cholesky(precision)
    return [tf.linalg.cholesky_solve(factor, pull[:, None])[:, 0], factor]


@_graph(MATRIX, MATRIX, MATRIX, MATRIX, VECTOR, VECTOR, VECTOR)
def gradient(
    hidden: Tensor,
    heads: Tensor,
    inputs: Tensor,
    shown: Tensor,
    offsets: Tensor,
    trials: Tensor,
    won: Tensor,
) -> list[Tensor]:
    """The network's logits, and the loss's gradient for every head weight, in use or not."""
    with tf.GradientTape() as tape:
        tape.watch(heads)
        logits = forward(tf, hidden, heads, inputs, shown)
        loss = _loss(logits + offsets, trials, won)
    return [logits, tape.gradient(loss, heads)]


@_graph(MATRIX, MATRIX, MATRIX, MATRIX, VECTOR, VECTOR, VECTOR, BATCHES, VECTOR, VECTOR)
def adam(
    hidden: Tensor,
    output: Tensor,
    inputs: Tensor,
    shown: Tensor,
    offsets: Tensor,
    trials: Tensor,
    won: Tensor,
    batches: Tensor,
    paces: Tensor,
    penalties: Tensor,
) -> list[Tensor]:
    """One step on the hidden layer and its output for each row of `batches`, which lists visits.

    `paces` and `penalties` are explained in hidden.py.
    """
    on_hidden, on_output, on_units = tf.unstack(penalties, 3)
    count = tf.shape(batches)[0]

    def step(done: Tensor, weights: list[Tensor], means: Any, squares: Any) -> list[Any]:
        x, page, offset, n, y = (
            tf.gather(column, batches[done]) for column in (inputs, shown, offsets, trials, won)
        )
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits = offset + read_out(tf, weights[1], activations(tf, weights[0], x), page)
            strengths = tf.reduce_sum(tf.square(weights[1]), axis=1)
            loss = (
                _loss(logits, n, y)
                + on_hidden * tf.reduce_sum(tf.square(weights[0]))
                + tf.reduce_sum(on_output * strengths + on_units * tf.sqrt(strengths + 1e-6))
            )
        slopes = tape.gradient(loss, weights)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, slopes, strict=True)]
        squares = [0.99 * s + 0.01 * g * g for s, g in zip(squares, slopes, strict=True)]
        taken = tf.cast(done + 1, tf.float32)
        # The learning rate falls towards zero over the second half, so that the weights settle.
        pace = tf.minimum(1.0, 2 - 2 * taken / tf.cast(count + 1, tf.float32))
        weights = [
            w - pace * size * m / (tf.sqrt(s / (1 - 0.99**taken)) + 1e-6)
            for w, size, m, s in zip(weights, tf.unstack(paces, 2), means, squares, strict=True)
        ]
        return [done + 1, weights, means, squares]

    zeros = [tf.zeros_like(hidden), tf.zeros_like(output)]
    start = [0, [hidden, output], zeros, zeros]
    return list(tf.while_loop(lambda done, *_: done < count, step, start)[1])
