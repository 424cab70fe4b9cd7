"""Each variant against its control, corrected for who was shown what, and beside what.

A *contrast* is one variant and its control. Their visits get overlap weights (Li, Morgan and
Zaslavsky, 2018): each is weighted by the chance that the other would have been shown instead. That
is never above 1, and gives both sides the same mix of visitors and times. A learner also shows its
favourites together, so the sides may still differ in the other features. How much is tallied for
each *pair* of contrasts, and one linear system takes it out of all the differences at once.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.stats.intervals import ALPHA, Side, compare, exposures
from pagebandit.model.stats.report import Lift
from pagebandit.model.stats.tally import CONTRASTS, PAIRS, Table, Tally, matrices, pair_table

# A side's columns are: count, hits, w, w², w·y, w²·y, w·value, w²·value, w²·value².
_COLUMNS = {False: [0, 1, 2, 3, 4, 5, 5], True: [0, 1, 2, 3, 6, 7, 8]}


def contrast_key(feature: int, control: int, slot: int) -> int:
    return feature << 16 | control << 8 | slot


class Weights(Struct, frozen=True):
    keys: Array  # (contrasts,) ascending
    sides: Array  # (visits, 3, contrasts): as the variant, as the control, and 1 if it was shown


def weights(experiment: Experiment, steps: Array, pages: Pages, chances: Array) -> Weights:
    """`chances` is (visits, variant slots), as logged under this version of the experiment."""
    contrasts = [
        (f, feature.control, slot, feature.step)
        for f, feature in enumerate(experiment.features)
        for slot in feature.live.values()
        if slot != feature.control and not feature.retired
    ]
    feature, control, slot, step = np.array(contrasts, np.int64).reshape(-1, 4).T
    starts = experiment.starts[feature]
    own, other = chances.take(starts + slot, axis=1), chances.take(starts + control, axis=1)
    scale = (steps[:, None] == step) / np.maximum(own + other, np.float32(1e-30))
    shown = pages.take(feature, axis=1)
    sides = np.empty((len(pages), 3, len(slot)))
    sides[:, 2] = showing = shown == slot.astype(np.uint8)
    sides[:, 0] = showing * other * scale
    sides[:, 1] = (shown == control.astype(np.uint8)) * own * scale
    return Weights(np.array([contrast_key(*c[:3]) for c in contrasts], np.int64), sides)


def tables(found: Weights, signs: Array, converted: Array, values: Array) -> Tally:
    keys, count = found.keys, len(found.keys)
    flat = found.sides.reshape(len(signs), 3 * count)
    w, hit = flat[:, : 2 * count], np.flatnonzero(converted)
    won, sign, value = w[hit], signs[hit], values[hit]
    # Every product of two columns. Rows that are taken back are few, so they are done twice.
    taken = flat[signs < 0]
    products = (flat.T @ flat - 2 * taken.T @ taken).reshape(3, count, 3, count)
    sums = [signs @ (w > 0), sign @ (won > 0), signs @ w]
    sums += [np.r_[products[0, :, 0].diagonal(), products[1, :, 1].diagonal()]]
    sums += [sign @ won, sign @ won**2, (sign * value) @ won]
    sums += [(sign * value) @ won**2, (sign * value**2) @ won**2]
    together = products[0, :, 0] + products[1, :, 1] - products[0, :, 1] - products[1, :, 0]
    pairs = pair_table(keys, [products[0, :, 2], products[1, :, 2], together])
    by_contrast = np.array(sums).reshape(9, 2, count).T.reshape(count, 18)
    return {CONTRASTS: Table(keys, by_contrast), PAIRS: pairs}


class Effects:
    """The corrected differences from the controls, in conversions or in revenue per visit."""

    def __init__(self, tally: Tally, experiment: Experiment, revenue: bool) -> None:
        self._experiment = experiment
        self._outcomes = "order values" if revenue else "conversions"
        self._sides: dict[int, tuple[Side, Side]] = {}
        if table := tally.get(CONTRASTS):
            columns = table.sums.reshape(-1, 2, 9)[:, :, _COLUMNS[revenue]]
            for key, (side, control) in zip(table.keys.tolist(), columns.tolist(), strict=True):
                self._sides[key] = Side(*side), Side(*control)
        known = {key: e for key, pair in self._sides.items() if (e := exposures(*pair))}
        self._places = {key: place for place, key in enumerate(known)}
        if not known:
            return
        exposure = np.array(list(known.values()))  # (contrasts, 2), as are the next two
        means = np.array([[side.mean for side in self._sides[key]] for key in known])
        mass = np.array([[side.w for side in self._sides[key]] for key in known])
        levels = (means * exposure).sum(axis=1) / exposure.sum(axis=1)
        self._raw = means[:, 0] - means[:, 1]
        self._raw_variances = levels * (1 / exposure).sum(axis=1)
        keys = np.array(list(known))
        beside_variant, beside_control, together = matrices(tally[PAIRS], keys)
        imbalance = beside_variant / mass[:, :1] - beside_control / mass[:, 1:]
        imbalance *= keys[:, None] >> 16 != keys >> 16
        # Features that always move together cannot be told apart: their variances become vast.
        undo = np.linalg.inv(imbalance + np.eye(len(keys)) * (1 + 1e-9))
        scale = np.sqrt(self._raw_variances / together.diagonal())
        self._differences = undo @ self._raw
        self._variances = (undo @ (scale[:, None] * together * scale) @ undo.T).diagonal()

    def lift(self, feature: int, slot: int) -> Lift:
        """Its interval holds for all of the experiment's variants at once."""
        key = contrast_key(feature, self._experiment.features[feature].control, slot)
        if key not in self._sides:
            return Lift(reason="too few visitors so far")
        shift, inflation = 0.0, 1.0
        if (i := self._places.get(key)) is not None:
            shift = float(self._differences[i] - self._raw[i])
            inflation = max(1.0, float(self._variances[i] / self._raw_variances[i]))
        alpha = ALPHA / len(self._sides)
        return compare(
            *self._sides[key],
            alpha=alpha,
            shift=shift,
            inflation=inflation,
            outcomes=self._outcomes,
        )
