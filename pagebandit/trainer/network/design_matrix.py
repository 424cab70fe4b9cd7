"""The design matrix of the regression, in which identical visits share a row to save time.

Axes: *rows* are the distinct combinations of context and page. A *tally* is one row's visits in one
period of constant conversion level (see `levels.py`).
"""

from functools import cache

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Body, sigmoid
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.coding import codes_of
from pagebandit.trainer.network.levels import Levels

LARGEST_LOGIT = 15.0
# This prior precision steadies the estimate of a period's level when it has few conversions.
LEVEL_PRECISION = 1.0


class Tallies(Struct, frozen=True):
    rows: Array  # (tallies,)
    periods: Array
    trials: Array  # visits, each counted by the share of its time to convert that has passed
    won: Array
    examples: Array  # (tallies,) the position of one visit of each tally
    row_examples: Array  # (rows,)

    def levelled(self, logits: Array) -> Array:
        """(tallies,): the logits, shifted in each period to match that period's conversions."""
        for _ in range(12):
            rates = sigmoid(logits)
            misfit = np.bincount(self.periods, self.won - self.trials * rates)
            bend = np.bincount(self.periods, self.trials * rates * (1 - rates))
            step = np.clip(misfit / (np.abs(bend) + LEVEL_PRECISION), -1, 1).astype(np.float32)
            logits = logits + step[self.periods]
            if np.abs(step).max() < 0.3:
                break
        return logits


class Pooled(Struct, frozen=True):
    """Each row's visits over all periods, and the logit that gives as many conversions."""

    inputs: Array
    shown: Array
    logits: Array
    trials: Array
    won: Array


class DesignMatrix(Struct, frozen=True):
    inputs: Array  # (rows, inputs)
    shown: Array  # (rows, page columns)
    levels: Array  # (periods, level weights)
    tallies: Tallies

    def pooled(self, logits: Array) -> Pooled:
        tallies, rates = self.tallies, sigmoid(logits.astype(float))
        trials, won, hits, misses = (
            np.bincount(tallies.rows, column)
            for column in (
                tallies.trials,
                tallies.won,
                (tallies.trials + 1e-6) * rates,
                (tallies.trials + 1e-6) * (1 - rates),
            )
        )
        columns = (np.log((hits + 1e-30) / (misses + 1e-30)), trials, won)
        return Pooled(self.inputs, self.shown, *(column.astype(np.float32) for column in columns))


def matrix_of(
    visits: Buffer, body: Body, levels: Levels, trials: Array, won: Array
) -> DesignMatrix:
    codes, (periods, design) = codes_of(visits.marks, body.encoding), levels.periods(visits.seen)
    tallies = _tally([*codes, *visits.pages.T], periods, trials, won)
    rows = tallies.row_examples
    inputs = body.encoding.expand([column[rows] for column in codes], len(rows))
    return DesignMatrix(inputs, body.shown(visits.pages[rows]), design, tallies)


def _tally(columns: list[Array], periods: Array, trials: Array, won: Array) -> Tallies:
    """Visits share a row if they agree in all `columns`, which are small whole numbers."""
    keys = np.zeros(len(periods), np.int64)
    for column, multiplier in zip(columns, _multipliers(len(columns)), strict=True):
        keys += column * multiplier  # The overflow is intended, since the sum is only a hash.
    bits = int(periods.max()).bit_length()
    keys = keys >> bits << bits | periods
    order = keys.argsort()
    keys = keys[order]
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    examples, hashes = order[firsts], keys[firsts] >> bits
    new_row = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    trials, won = (np.add.reduceat(column[order], firsts) for column in (trials, won))
    return Tallies(
        new_row.cumsum() - 1, periods[examples], trials, won, examples, examples[new_row]
    )


@cache
def _multipliers(count: int) -> Array:
    return np.random.default_rng(0).integers(2**63, size=count)
