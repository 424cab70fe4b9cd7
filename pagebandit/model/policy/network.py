"""The network's forward pass, as a function of the array library: NumPy or TensorFlow.

A visit has `inputs` (its encoded context) and `shown` (its page, as contrasts between each
feature's variants); column 0 of both is the constant 1. Its log-odds are a sum of terms, each a
weight times one *source* (an input, a hidden unit or a contrast) times one column of `shown`:

    any input or hidden unit  x  the constant        the visitor's base rate
    any input or hidden unit  x  a feature's column  that feature's head
    a feature's column        x  another's column    a pair term
"""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Pages
from pagebandit.model.policy.encoding import Encoding

Tensor: TypeAlias = Any  # an array of the library `ops`


def activations(ops: Any, hidden: Tensor, inputs: Tensor) -> Tensor:
    """(visits, units), from the hidden layer's (inputs, units) weights."""
    return ops.tanh(inputs @ hidden)


def sources(ops: Any, hidden: Tensor, inputs: Tensor, shown: Tensor) -> Tensor:
    """(visits, inputs + units + page columns)."""
    return ops.concat([inputs, activations(ops, hidden, inputs), shown], axis=1)


def read_out(ops: Any, heads: Tensor, sources: Tensor, shown: Tensor) -> Tensor:
    """(visits,) log-odds, from (sources, page columns) weights."""
    return ops.einsum("vc,vc->v", sources @ heads, shown)


def forward(ops: Any, hidden: Tensor, heads: Tensor, inputs: Tensor, shown: Tensor) -> Tensor:
    """(visits,) log-odds of converting."""
    return read_out(ops, heads, sources(ops, hidden, inputs, shown), shown)


def sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


class Body(Struct, frozen=True, dict=True):
    """The part of the network before the heads, which turns contexts and pages into sources."""

    encoding: Encoding
    hidden: Array  # (inputs, units) float32
    sizes: tuple[int, ...]  # the variant slots that it knows, per feature
    contrasts: Array  # (all variant slots, page columns) float32; column 0 is left for the constant

    @classmethod
    def blank(cls) -> "Body":
        """A body that knows no field and no variant."""
        return cls(Encoding(), np.zeros((1, 0), np.float32), (), np.zeros((0, 1), np.float32))

    @cached_property
    def starts(self) -> Array:
        """(features + 1,): where each feature's rows begin in `contrasts`."""
        return np.cumsum([0, *self.sizes])

    @property
    def units(self) -> range:
        """Where the hidden units are among the sources. The page's columns follow them."""
        return range(len(self.hidden), sum(self.hidden.shape))

    def shown(self, pages: Pages) -> Array:
        """(visits, page columns). A variant that it does not know counts as an average one."""
        known = pages[:, : len(self.sizes)]
        chosen = np.zeros((len(pages), len(self.contrasts) + 1), np.float32)
        slots = np.where(known < self.sizes, known + self.starts[:-1], -1)
        chosen[np.arange(len(pages))[:, None], slots] = 1
        shown = chosen[:, :-1] @ self.contrasts
        shown[:, 0] = 1
        return shown


class Heads(Struct, frozen=True):
    """The output weights that are in use, as a sparse matrix. All others are zero."""

    sources: Array  # (weights,) which source each multiplies
    columns: Array  # (weights,) and which page column
    weights: Array  # (weights,), or (draws, weights) in a bank of posterior draws

    @classmethod
    def constant(cls, logit: float) -> "Heads":
        return cls(np.zeros(1, np.int32), np.zeros(1, np.int32), np.array([logit], np.float32))

    def matrix(self, body: Body) -> Array:
        """(sources, page columns), as `forward` takes them."""
        columns = body.contrasts.shape[1]
        matrix = np.zeros((body.units.stop + columns, columns), np.float32)
        matrix[self.sources, self.columns] = self.weights
        return matrix

    def logits(self, body: Body, inputs: Array, shown: Array) -> Array:
        return np.asarray(forward(np, body.hidden, self.matrix(body), inputs, shown))
