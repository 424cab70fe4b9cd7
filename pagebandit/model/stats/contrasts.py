"""The propensity-weighted sums from which variants' effects are estimated.

Every table uses the propensities, or *chances*, that were logged with the visits.

CONTRASTS has two sides for each pair of a feature's variants. A visit that showed one of the two is
weighted by the chance that it would have shown the other. Both sides then have the same mix of
visitors and times, whatever the learner did, as with the weights of Mantel and Haenszel (1959) and
the overlap weights of Li, Morgan and Zaslavsky (2018).

DESIGN says how often variants of different features were shown together, beyond chance.

CONTROLS lets the probes contribute to the estimate of the lift. It weights the visits that showed a
feature's control by one over that chance, as the pseudoinverse estimator does (Swaminathan and
others, 2017).

MIX sums each variant's chances three ways: unweighted, and under the weights of each of the two
estimates of the lift. PREDICTED has, under the same three weightings, what the learner expected of
the pages shown and of the control page.
"""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.ids import variant_key
from pagebandit.model.stats.intervals import Side
from pagebandit.model.stats.tally import (
    CONTRASTS,
    CONTROLS,
    DESIGN,
    MIX,
    PREDICTED,
    Table,
    Tally,
    pair_table,
)

# CONTROLS is keyed by feature, except for these two keys: every visit, and all controls at once.
ALL_VISITS, ALL_CONTROLS = 254, 255
# The sums that are kept of a side, whose visits have a weight w, a conversion y and a value v.
SIDE_SUMS = ("visits", "hits", "w", "ww", "wy", "wwy", "wv", "wwv", "wwvv")
_CONVERSION_SUMS = [*map(SIDE_SUMS.index, ("visits", "hits", "w", "ww", "wy", "wwy", "wwy"))]
_REVENUE_SUMS = [*map(SIDE_SUMS.index, ("visits", "hits", "w", "ww", "wv", "wwv", "wwvv"))]
TINY = 1e-30


def contrast_key(feature: int, baseline: int, slot: int) -> int:
    """The key of a pair's row, which has the sums of `slot`'s side and then `baseline`'s."""
    return feature << 16 | baseline << 8 | slot


def contrast_of(key: int) -> tuple[int, int, int]:
    return key >> 16, key >> 8 & 255, key & 255


def predicted_key(step: int, revenue: int, control: int) -> int:
    return step * 4 + revenue * 2 + control


def sides_of(table: Table, revenue: bool) -> dict[int, list[Side]]:
    """The side or sides in each row, by its key."""
    sums = table.sums.reshape(len(table.keys), -1, len(SIDE_SUMS))
    rows = sums[:, :, _REVENUE_SUMS if revenue else _CONVERSION_SUMS].tolist()
    return {
        key: [Side(*side) for side in row]
        for key, row in zip(table.keys.tolist(), rows, strict=True)
    }


class Showings:
    """Which live variants each visit showed, and with what chance, as (visits, live variants).

    They are worked out once, for all the segments and periods that the visits are tallied in.
    """

    def __init__(
        self,
        experiment: Experiment,
        steps: Array,
        pages: Pages,
        chances: Array,
        signs: Array,
        converted: Array,
        values: Array,
    ) -> None:
        """`chances` is (visits, variant slots). A sign of -1 takes a visit back, and 0 skips it."""
        live = [
            (f, slot, slot == feature.control, feature.step)
            for f, feature in enumerate(experiment.features)
            for slot in sorted(feature.live.values())
            if not feature.retired
        ]
        feature, slot, control, step = np.array(live, np.int64).T
        starts, own_step = experiment.starts[feature], steps[:, None] == step
        self._keys = np.array([variant_key(f, s) for f, s, _, _ in live])
        self._feature, self._controls = feature, np.flatnonzero(control)
        self._shown = (pages.take(feature, axis=1) == slot) * own_step.astype(float)
        self._chances = chances.take(starts + slot, axis=1) * own_step.astype(float)
        self._shown_chances = np.take_along_axis(chances, starts + pages.take(feature, axis=1), 1)
        self._steps = steps
        self._signs, self._converted, self._values = signs, converted, values
        pairs = sorted(
            (contrast_key(f, b, s), i, j)
            for i, (f, s, is_control, _) in enumerate(live)
            for j, (g, b, baseline_is_control, _) in enumerate(live)
            if f == g and not is_control and (baseline_is_control or b < s)
        )
        self._pairs = np.array(pairs, np.int64).reshape(-1, 3).T

    def of_variants(self, rows: Array) -> Tally:
        rows = rows[self._signs[rows] != 0]
        keys, own, other = self._pairs
        surprises = self._shown[rows] - self._chances[rows]
        if not len(keys) or not surprises.any():
            return {}
        weights = self._chances[rows]
        # A visit serves all of its variant's pairs. With this in place of the weight's square, the
        # pairs can be treated as independent trials that share the visit between them.
        squares = weights**2 / (weights + self._shown_chances[rows] + TINY)
        sums = self._side_sums(rows, self._shown[rows], weights, squares)
        design = (surprises.T * self._signs[rows]) @ surprises
        return {
            CONTRASTS: Table(keys, np.hstack([sums[own, other], sums[other, own]])),
            DESIGN: pair_table(self._keys, [design]),
        }

    def of_lift(
        self, rows: Array, holdouts: Array, predicted: Array | None, with_controls: bool
    ) -> Tally:
        """The tables CONTROLS, MIX and PREDICTED for these rows.

        `holdouts` has the holdout's share at every visit, and `predicted` is `Ledger.predicted`.
        """
        chances, signs = self._chances[rows], self._signs[rows]
        if not signs.any():
            return {}
        tally, weight = {}, np.zeros(len(rows))
        if with_controls:
            chance = np.maximum(chances[:, self._controls], TINY)
            starts = np.flatnonzero(np.diff(self._feature, prepend=-1))
            # Most weight goes to the times at which the learner was sure of other variants, and
            # yet every control had a fair chance. It is fixed before the page is drawn.
            gain = (np.add.reduceat(chances**2, starts, axis=1) - chance).clip(0).sum(axis=1)
            weight = gain / np.maximum((1 / chance - 1).sum(axis=1), TINY)
            inverse = self._shown[rows][:, self._controls] / chance
            weights = weight[:, None] * np.c_[inverse, signs != 0, 1 + (inverse - 1).sum(axis=1)]
            sums = self._side_sums(rows, np.ones((len(rows), 1)), weights, weights**2)[0]
            tally[CONTROLS] = Table(np.r_[self._feature[starts], ALL_VISITS, ALL_CONTROLS], sums)
        weightings = np.c_[signs, signs * holdouts[rows], signs * weight]
        if predicted is not None and predicted[rows].any():
            steps = np.arange(self._steps[rows].max() + 1) == self._steps[rows, None]
            columns = (steps[:, :, None, None] * predicted[rows, None]).reshape(len(rows), -1)
            tally[PREDICTED] = Table(np.arange(columns.shape[1]), columns.T @ weightings)
        return tally | {MIX: Table(self._keys, chances.T @ weightings)}

    def _side_sums(self, rows: Array, members: Array, w: Array, ww: Array) -> Array:
        """(columns of `members`, columns of `w`, `SIDE_SUMS`)."""
        every = members.T * self._signs[rows]
        hit = np.flatnonzero(self._converted[rows])
        won, value, w_won, ww_won = every[:, hit], self._values[rows[hit]], w[hit], ww[hit]
        sums = [every @ (w > 0), won @ (w_won > 0), every @ w, every @ ww]
        sums += [won @ w_won, won @ ww_won, won * value @ w_won]
        return np.stack([*sums, won * value @ ww_won, won * value**2 @ ww_won], axis=-1)
