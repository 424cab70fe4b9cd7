"""The likelihood of every variant's effect, from the tallied pairs.

Each pair of a feature's variants is a trial of which side wins the conversions, and the model of
Bradley and Terry (1952) joins the pairs. So what two favourites say about each other also sharpens
both of their effects against the control. A learner may show its favourites together, and the
tallied design then keeps one feature from taking the credit for another.

Effects are logarithms of ratios. Arrays run over the variant slots of all features in turn.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import variant_key
from pagebandit.model.stats.contrasts import contrast_of, sides_of
from pagebandit.model.stats.intervals import Side, exposures
from pagebandit.model.stats.tally import CONTRASTS, DESIGN, FIRST_DESIGN, Tally, matrices

VAGUE_PRECISION = 0.1  # of each variant's prior: it only keeps the effects finite
# Features that always move together cannot be told apart. This leaves their intervals very wide.
MOST_CORRELATION = 0.99


class Moments(NamedTuple):
    mean: Array
    covariance: Array


class Likelihood(Struct, frozen=True):
    """Its Laplace approximation, and the sums that it rests on."""

    information: Array  # (slots, slots)
    score: Array  # (slots,): the information times the estimate
    mode: Array  # (slots,), before features are corrected for each other
    exposures: Array  # (slots, slots): of the row's side, in its pair with the column
    pairs: dict[tuple[int, int], Side]  # likewise
    hits: Array  # (slots,): conversions that some pair counts
    visits: Array  # (slots,): likewise
    sizes: Array  # (slots,): the unweighted visits that would tell as much
    rates: Array  # (slots,): the weighted mean outcome

    def posterior(self) -> Moments:
        covariance = np.linalg.inv(self.information + VAGUE_PRECISION * np.eye(len(self.score)))
        return Moments(covariance @ self.score, covariance)


def fit(
    tally: Tally, experiment: Experiment, revenue: bool, precision: float = VAGUE_PRECISION
) -> Likelihood:
    """The approximation is made at the mode under a prior with this precision."""
    count, starts = sum(experiment.sizes), experiment.starts.tolist()
    exposure, won = np.zeros((2, count, count))
    hits, visits, sizes, weights, outcomes = np.zeros((5, count))
    pairs = {}
    for key, sides in sides_of(tally[CONTRASTS], revenue).items() if CONTRASTS in tally else ():
        feature, baseline, slot = contrast_of(key)
        i, j = starts[feature] + slot, starts[feature] + baseline
        found = exposures(*sides) or (0.0, 0.0)
        for place, side, own in zip([(i, j), (j, i)], sides, found, strict=True):
            if side.size:
                pairs[place], row = side, place[0]
                exposure[place] += own
                won[place] += side.mean * own
                hits[row], visits[row] = max(hits[row], side.hits), max(visits[row], side.visitors)
                sizes[row] += side.size
                weights[row] += side.w
                outcomes[row] += side.w * side.mean
    mode, information = _mode(exposure, won, precision)
    score = (information + precision * np.eye(count)) @ mode
    information += _across_features(tally, experiment, information)
    rates = outcomes / np.maximum(weights, 1e-300)
    return Likelihood(information, score, mode, exposure, pairs, hits, visits, sizes, rates)


def _mode(exposure: Array, won: Array, precision: float) -> tuple[Array, Array]:
    """By Newton's method, with the information there."""
    mode, played = np.zeros(len(won)), won + won.T
    prior = precision * np.eye(len(won))
    for _ in range(30):
        expected = exposure * np.exp(mode)[:, None]
        shares = expected / np.maximum(expected + expected.T, 1e-300)
        edges = played * shares * shares.T
        information = np.diag(edges.sum(axis=1)) - edges
        slope = (won - played * shares).sum(axis=1) - precision * mode
        step = np.linalg.solve(information + prior, slope)
        mode += step / max(1.0, longest := np.abs(step).max())
        if longest < 1e-4:
            break
    return mode, information


def _across_features(tally: Tally, experiment: Experiment, information: Array) -> Array:
    """The blocks of the information between features, from the correlations of the design."""
    slots = [(f, slot) for f, size in enumerate(experiment.sizes) for slot in range(size)]
    keys = np.array([variant_key(*slot) for slot in slots])
    design = np.zeros_like(information)
    for name in tally.keys() & {DESIGN, FIRST_DESIGN}:
        design += matrices(tally[name], keys)[0]
    apart = keys[:, None] >> 8 != keys >> 8
    whitening = _power(design * ~apart, -0.5)
    root = _power(information, 0.5)
    return np.asarray(MOST_CORRELATION * apart * (root @ whitening @ design @ whitening @ root))


def _power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric matrix, leaving out the directions in which it is nil."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > max(1e-6, 1e-9 * values[-1])
    return np.asarray(vectors[:, kept] * values[kept] ** exponent @ vectors[:, kept].T)
