"""Warm start: a prior from what earlier experiments learned about variants of the same name.

Those experiments are the *ancestors*. Their effects enter the network as one page column with one
weight, so a few conversions can show that they mislead, and discount all of them at once.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.network_policy import Network

Effects: TypeAlias = dict[str, dict[str, float]]  # log-odds by feature name and variant name

# An ancestor with this many conversions gets half of the greatest possible weight. A larger number
# favours large ancestors, and a smaller one averages better over pages that truly differ.
HALF_SAY = 300.0
LARGEST_EFFECT = 1.0  # A larger inherited effect could keep a variant from ever being tried.
HEAD_START = 200.0  # A warm start reduces exploration as much as this many conversions would.


def pool(ancestors: Sequence[tuple[Experiment, Network]]) -> Effects:
    """Each variant's effect for the average visitor, averaged over the ancestors that had it."""
    found: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for experiment, network in ancestors:
        if not network.evidence:
            continue
        body, say = network.body, network.evidence / (network.evidence + HALF_SAY)
        own = np.split(body.contrasts @ network.rate.matrix(body)[0], body.starts[1:-1])
        for feature, effects in zip(experiment.features, own, strict=False):
            slots = {v.name: slot for slot, v in enumerate(feature.variants)} | feature.live
            for name, slot in slots.items():
                if slot < len(effects):
                    votes = found.setdefault(feature.name, {}).setdefault(name, [])
                    votes.append((float(effects[slot]), say))
    return {
        feature: {name: _average(votes) for name, votes in variants.items()}
        for feature, variants in found.items()
    }


def inherited_column(effects: Effects, experiment: Experiment) -> Array:
    """(all variant slots,), centred within each feature; 0 for a variant without an ancestor."""
    columns = []
    for feature in experiment.features:
        known, column = effects.get(feature.name, {}), np.zeros(len(feature.variants))
        # A later slot of the same name has an edited value, and is learned afresh.
        slots = {v.name: slot for slot, v in reversed(list(enumerate(feature.variants)))}
        if matched := {slot: known[name] for name, slot in slots.items() if name in known}:
            values = np.array(list(matched.values()))
            column[list(matched)] = values - values.mean()
        columns.append(np.clip(column, -LARGEST_EFFECT, LARGEST_EFFECT))
    return np.concatenate(columns)


def _average(votes: list[tuple[float, float]]) -> float:
    effects, says = np.array(votes).T
    return float(effects @ says / says.sum())
