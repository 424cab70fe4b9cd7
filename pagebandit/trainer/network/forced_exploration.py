"""Forced exploration: some variants are shown for a while whatever the posterior says.

A newcomer has yet to be tried. A variant with no conversion at all may be useless or only slow,
and nothing tells the two apart until its first visits have had time.
"""

import numpy as np

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.trainer.network.buffer import Buffer

# A longer wait and a larger share of the draws are fairer to a variant that converts slowly, and
# cost more for a useless one.
LONGEST_WAIT = 3 * 24 * 3600.0
SHARE_OF_DRAWS = 1 / 16  # for all such variants of one feature
# A variant is untried until its visits would have brought `TRIED` conversions at the usual rate. It
# is silent while it has less than the share `SILENT` of those expected conversions.
TRIED, SILENT = 5.0, 0.1


def owed_variants(buffer: Buffer, experiment: Experiment, now: float) -> list[list[int]]:
    """For each feature, the slots of the untried or silent variants that must still be shown."""
    rate, owed = buffer.rate, []
    wait = min(LONGEST_WAIT, experiment.attribution_window)
    for feature, variants in zip(experiment.features, buffer.pages.T, strict=True):
        size = len(feature.variants)
        due = rate * np.bincount(variants, buffer.shown, size)
        won = np.bincount(variants, buffer.won, size)
        waited = np.bincount(variants, buffer.seen < now - wait, size) > 0
        waiting = (due < TRIED) | ((won < SILENT * due) & ~waited)
        live = list(feature.live.values())
        owed.append([slot for slot in live if waiting[slot]] if not waiting[live].all() else [])
    return owed


def force(
    owed: list[list[int]], draws: int, rng: np.random.Generator
) -> tuple[tuple[int, int, int], ...]:
    """Assigns draws to the owed variants, as the (draw, feature, variant slot) of a policy."""
    count = round(SHARE_OF_DRAWS * draws)
    return tuple(
        (int(draw), feature, int(slot))
        for feature, slots in enumerate(owed)
        if slots
        for draw, slot in zip(
            rng.choice(draws, count, replace=False),
            np.resize(rng.permutation(slots), count),
            strict=True,
        )
    )
