"""What `"explain": true` adds to a decision."""

from typing import TypeAlias

import numpy as np
from msgspec import Struct

from pagebandit.model.policy.policy import Prediction
from pagebandit.service.decide.assignment import Placed

ByVariant: TypeAlias = dict[str, dict[str, float]]  # by feature, then by variant


class Explanation(Struct, frozen=True, kw_only=True):
    probabilities: ByVariant  # the chance that a new visitor like this one, in this group, gets it
    rates: ByVariant | None  # the predicted conversion rate of this page with it swapped in
    rate: float | None  # this visitor's chance to convert, on this page
    spend: float | None  # their expected spend; null until an order has had a value


def explain(placed: Placed, now: float) -> Explanation:
    live, step, context, page = placed.live, placed.step, placed.context, placed.page
    experiment, allowed = step.experiment, step.rules.allowed(context, now)
    seat = step.index, placed.group
    cells = [
        (name, variant, feature, slot)
        for name, feature in experiment.live_features.items()
        for variant, slot in experiment.features[feature].live.items()
    ]
    features, slots = np.array([cell[2:] for cell in cells]).T
    # Each row gets one variant swapped in, except the last, which stays the visitor's page.
    pages = experiment.pages([page]).repeat(len(cells) + 1, axis=0)
    if seat in live.policies:
        chances = live.menu(seat, [context], allowed, now).variant_probabilities()[0]
        chances = chances[allowed.starts[features] + slots]
    else:
        chances = pages[0, features] == slots
    pages[np.arange(len(cells)), features] = slots
    prediction: Prediction | None = None
    # The visitor's own group is asked first. If its policy cannot predict, another's may.
    for other in sorted(live.policies, key=seat.__ne__):
        if prediction is None and other[0] == step.index:
            prediction = live.policies[other].policy.policy.predict([context] * len(pages), pages)

    def by_variant(numbers: list[float]) -> ByVariant:
        table: ByVariant = {}
        for (name, variant, _, _), number in zip(cells, numbers, strict=False):
            table.setdefault(name, {})[variant] = float(number)
        return table

    return Explanation(
        probabilities=by_variant(chances.tolist()),
        rates=by_variant(prediction.rates.tolist()) if prediction else None,
        rate=float(prediction.rates[-1]) if prediction else None,
        spend=float(prediction.spend[-1]) if prediction and prediction.spend is not None else None,
    )
