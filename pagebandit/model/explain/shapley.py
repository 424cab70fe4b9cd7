"""Shapley values over context fields, by sampling orders (Štrumbelj and Kononenko).

A usual visitor is turned into this one, a field at a time, and each change in the output is put
down to that field. The changes add up to the whole difference however few orders are tried.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context


def shapley(
    outputs: Callable[[list[Context]], Array],
    context: Context,
    usual: Sequence[Context],
    slots: Sequence[int],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The mean over `usual`, and (slots, outputs) contributions. `outputs` is (contexts, outputs).

    Each order is also run backwards, which divides what two fields do together exactly in half.
    """
    orders = rng.permuted(np.tile(np.arange(len(slots)), (len(usual), 1)), axis=1)
    orders = np.concatenate([orders, orders[:, ::-1]])
    path = []
    for start, order in zip([*usual, *usual], orders.tolist(), strict=True):
        values = list(start)
        path.append(start)
        for position in order:
            values[slots[position]] = context[slots[position]]
            path.append(tuple(values))
    places = {step: place for place, step in enumerate(dict.fromkeys(path))}
    found = outputs(list(places))[[places[step] for step in path]]
    found = found.reshape(len(orders), len(slots) + 1, -1)
    changes = np.take_along_axis(np.diff(found, axis=1), orders.argsort(axis=1)[..., None], axis=1)
    return found[:, 0].mean(axis=0), changes.mean(axis=0)
