"""Which variants are best: each one's chance, and the best page.

Going through the control would waste what two favourites say about each other. So outcomes are
regressed on every variant's *surprise*: 1 if it was shown, less its chance of being shown. That is
unrelated to the visitor and the time, whatever the learner does (Robinson, 1988). A normal prior
that favours no variant turns the fit into a posterior.
"""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.stats.intervals import FEWEST_HITS, TYPICAL_LIFT
from pagebandit.model.stats.tally import (
    SURPRISE_PAIRS,
    SURPRISES,
    Table,
    Tally,
    matrices,
    pair_table,
    variant_key,
)

DRAWS = 4000  # for the chance of being best, which is then right to about a point


def surprises(
    experiment: Experiment, steps: Array, pages: Pages, chances: Array
) -> tuple[Array, Array]:
    """The keys of the live variants, and (visits, variants)."""
    live = [
        (f, slot, feature.step)
        for f, feature in enumerate(experiment.features)
        for slot in feature.live.values()
        if not feature.retired
    ]
    feature, slot, step = np.array(live).T
    columns = experiment.starts[feature] + slot
    found = (pages.take(feature, axis=1) == slot.astype(np.uint8)) - chances.take(columns, axis=1)
    found *= steps[:, None] == step
    return np.array([variant_key(f, slot) for f, slot, _ in live]), found


def tables(keys: Array, found: Array, signs: Array, converted: Array, values: Array) -> Tally:
    z, hit = found.astype(float), np.flatnonzero(converted)
    won, sign, value, taken = z[hit], signs[hit], values[hit], z[signs < 0]
    sums = [sign @ (won != 0), signs @ z, sign @ won, sign @ won**2]
    sums += [(sign * value) @ won, (sign * value) @ won**2]
    products = [z.T @ z - 2 * taken.T @ taken, (won.T * (sign * value**2)) @ won]
    return {SURPRISES: Table(keys, np.array(sums).T), SURPRISE_PAIRS: pair_table(keys, products)}


class Ranking:
    """What each variant is believed to add, in conversions or in revenue per visit."""

    def __init__(self, tally: Tally, experiment: Experiment, revenue: bool) -> None:
        self._experiment = experiment
        self._places: dict[int, dict[int, int]] = {}  # by informed feature and live slot
        if not (table := tally.get(SURPRISES)):
            return
        hits, z = table.sums[:, :2].T
        zy, zzy = (table.sums[:, 4:] if revenue else table.sums[:, 2:4]).T
        design, spending = matrices(tally[SURPRISE_PAIRS], table.keys)
        if hits.max() < FEWEST_HITS - 0.5 or (level := zzy.sum() / design.trace()) <= 1e-12:
            return
        squares = spending.trace() / design.trace() if revenue else level
        noise = max(squares - level**2, level**2 / hits.max()) * design
        if revenue:  # half as seen, so that one vast order counts as noise where it fell
            noise = (noise + spending) / 2
        # Variants that have yet to be shown follow the others, with nothing but the prior.
        places = {key: place for place, key in enumerate(table.keys.tolist())}
        for f in experiment.live_features.values():
            if hits[table.keys >> 8 == f].max(initial=0) >= FEWEST_HITS - 0.5:
                self._places[f] = {
                    slot: places.setdefault(variant_key(f, slot), len(places))
                    for slot in experiment.features[f].live.values()
                }
        prior, seen = (TYPICAL_LIFT * level) ** 2, np.eye(len(design), len(places))
        spread = prior * design @ design + noise
        spread += np.eye(len(design)) * spread.trace() * 1e-12  # a feature's surprises add to 0
        gain = seen.T @ np.linalg.solve(spread, prior * design).T
        self._mean = gain @ (zy - level * z)
        self._covariance = prior * (np.eye(len(places)) - gain @ design @ seen)

    def chances(self, feature: int) -> dict[int, float]:
        """By slot, the chance of being the feature's best. Empty while there is too little data."""
        if not (places := self._places.get(feature)):
            return {}
        rows = list(places.values())
        draws = np.random.default_rng(0).multivariate_normal(
            self._mean[rows], self._covariance[np.ix_(rows, rows)], DRAWS, "ignore", method="eigh"
        )
        wins = np.bincount(draws.argmax(axis=1), minlength=len(rows)) / DRAWS
        return dict(zip(places, wins.tolist(), strict=True))

    def best_page(self, allowed: Allowed) -> dict[str, str] | None:
        """The allowed page whose variants are expected to add up to the most."""
        if not self._places:
            return None
        experiment, page = self._experiment, self._experiment.control.copy()
        worth = np.zeros((len(experiment.sizes), max(experiment.sizes)))
        worth[np.arange(len(worth)), page] = 1e-12  # where nothing is known, keep the control
        for feature, places in self._places.items():
            worth[feature, list(places)] = self._mean[list(places.values())]
        for block in allowed.blocks:
            features = list(block.features)
            page[features] = block.options[worth[features, block.options].sum(axis=1).argmax()]
        return {feature: variant.name for feature, variant in experiment.variants(page).items()}
