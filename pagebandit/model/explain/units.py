"""The network's hidden units: which fired for a visitor, and what each responds to."""

from collections.abc import Sequence

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import Unit
from pagebandit.model.explain.parts import Cuts, Part
from pagebandit.model.policy.network_policy import NetworkPolicy

FIRED = 1.0  # standard deviations from its mean over recent visitors
WEAKEST = 0.25  # correlation with a condition that is worth naming
MOST_NAMED = 3
RAREST_VALUE = 5


def hidden_units(
    policy: NetworkPolicy, experiment: Experiment, context: Context, usual: Sequence[Context]
) -> list[Unit]:
    """Only those that the output depends on: none until the hidden layer has earned its place."""
    network = policy.network
    used = np.flatnonzero(np.isin(network.body.units, network.rate.sources))
    if not used.size:
        return []
    activations = policy.activations([context, *usual])[:, used].astype(float)
    own, others = activations[0], activations[1:]
    means, spreads = others.mean(axis=0), others.std(axis=0) + 1e-6
    distances = np.abs(own - means) / spreads
    cuts = Cuts.of(experiment, usual, RAREST_VALUE)
    parts = cuts.simplest()
    members = np.array([cuts.members(part) for part in parts], float).reshape(-1, len(usual))
    scale = len(usual) * (members.std(axis=1, keepdims=True) + 1e-6)
    correlations = members @ ((others - means) / spreads) / scale  # (parts, units)
    return [
        Unit(
            int(used[at]),
            float(own[at]),
            float(means[at]),
            bool(distances[at] >= FIRED),
            _responses(cuts, parts, correlations[:, at]),
        )
        for at in np.argsort(-distances)
    ]


def _responses(cuts: Cuts, parts: Sequence[Part], correlations: Array) -> list[str]:
    """The strongest condition of each field; of two that are as strong, the one that raises it."""
    by_field: dict[int, str] = {}
    for at in np.argsort(-np.abs(correlations) - 1e-6 * correlations):
        if abs(correlations[at]) >= WEAKEST:
            way = "up" if correlations[at] > 0 else "down"
            by_field.setdefault(
                parts[at][0][0], f"{way} when {describe(cuts.conditions(parts[at]))}"
            )
    return list(by_field.values())[:MOST_NAMED]
