"""Ways to divide visitors into parts, fitted by the trainer and applied with NumPy alone.

Each reads an `Encoding`'s inputs, (visits, width), whose column 0 is the constant 1. A crisp one
puts each visitor in one part; a soft one gives them a weight in every part.
"""

from typing import TypeAlias

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.encoding import Encoding, Vocabulary


class FirstFlag(Struct, frozen=True, tag=True):
    """A visitor's part is the column of their first true flag, or 0 if none is true."""

    def parts(self, inputs: Array) -> Array:
        return np.where(
            inputs[:, 1:].any(axis=1), np.roll(inputs, -1, axis=1).argmax(axis=1) + 1, 0
        )


class Nearest(Struct, frozen=True, tag=True):
    points: Array  # (points, width)
    labels: Array  # (points,) the part given to the visitors nearest to each point

    def parts(self, inputs: Array) -> Array:
        return np.asarray(self.labels[distances(inputs, self.points).argmin(axis=1)])


class Tree(Struct, frozen=True, tag=True):
    """A decision tree, with the root as node 0. A leaf is its own child."""

    columns: Array  # (nodes,)
    thresholds: Array  # (nodes,)
    children: Array  # (nodes, 2): up to the threshold, and above it
    labels: Array  # (nodes,) each leaf's part
    depth: int

    def parts(self, inputs: Array) -> Array:
        rows, nodes = np.arange(len(inputs)), np.zeros(len(inputs), np.intp)
        for _ in range(self.depth):
            above = inputs[rows, self.columns[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, above.astype(np.intp)]
        return np.asarray(self.labels[nodes])


class Fuzzy(Struct, frozen=True, tag=True):
    """The memberships of fuzzy k-means, which add up to 1."""

    centres: Array  # (parts, width)
    fuzziness: float  # above 1; at 1 they would be crisp

    def weights(self, inputs: Array) -> Array:
        far = distances(inputs, self.centres) + 1e-9
        near = (far.min(axis=1, keepdims=True) / far) ** (1 / (self.fuzziness - 1))
        return np.asarray(near / near.sum(axis=1, keepdims=True))


class Kernel(Struct, frozen=True, tag=True):
    """The inputs themselves, and then a Gaussian kernel's likeness to each landmark."""

    landmarks: Array  # (landmarks, width)
    gamma: float

    def weights(self, inputs: Array) -> Array:
        return np.hstack([inputs, np.exp(-self.gamma * distances(inputs, self.landmarks))])


Crisp: TypeAlias = FirstFlag | Nearest | Tree
Partition: TypeAlias = FirstFlag | Nearest | Tree | Fuzzy | Kernel


def distances(inputs: Array, points: Array) -> Array:
    """(visits, points): squared Euclidean distances."""
    inputs, points = inputs.astype(float), points.astype(float)
    squares = (inputs**2).sum(axis=1)[:, None] + (points**2).sum(axis=1)
    return np.asarray(np.maximum(squares - 2 * inputs @ points.T, 0))


def segment_flags(experiment: Experiment) -> Encoding:
    """A column for each named segment, for `FirstFlag`.

    Retired segments keep theirs, so a visit is in the same part whenever it is looked at.
    """
    flag = Vocabulary((True,), np.array([[0], [1]], np.float32))
    unused = Vocabulary((), np.zeros((1, 0), np.float32))
    return Encoding(tuple(flag if field.segment else unused for field in experiment.fields))
