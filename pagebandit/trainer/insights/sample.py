"""The visits of one step that are analysed, as columns."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.experiment.groups import HOLDOUT


class Column(Struct, frozen=True):
    """A live variant of a feature that has several."""

    feature: str
    variant: str
    feature_slot: int
    slot: int
    mirrors: bool  # the second of only two, so all that holds of it is the first's opposite


class Sample(Struct, frozen=True, dict=True):
    experiment: Experiment  # the step's view
    seen: Array  # (visits,) rising
    contexts: Sequence[Context]
    pages: Pages
    chances: Array  # (visits, variant slots of all features in turn), within the visit's group
    labels: Labels
    groups: Array  # (visits,) names
    holdout_shares: Array  # (visits,) the chance that each had of being in the holdout
    checking: Array  # (visits,) bool: a random half of the visitors
    window: float  # the outcome window, in seconds
    settled: Array  # (visits,) bool: older than that

    def __len__(self) -> int:
        return len(self.seen)

    @cached_property
    def converted(self) -> Array:
        return self.labels.converted.astype(float)

    @property
    def by_revenue(self) -> bool:
        return self.experiment.definition.optimize == "revenue"

    @cached_property
    def held(self) -> Array:
        """(visits,) bool: in the holdout."""
        return np.asarray(self.groups == HOLDOUT)

    @cached_property
    def columns(self) -> list[Column]:
        columns = []
        for name, at in self.experiment.live_features.items():
            feature = self.experiment.features[at]
            if len(live := feature.live) > 1:
                columns += [
                    Column(name, variant, at, slot, len(feature.variants) == 2 and slot == 1)
                    for variant, slot in live.items()
                ]
        return columns

    @cached_property
    def features(self) -> Array:
        """(columns,): each one's feature slot."""
        return np.array([column.feature_slot for column in self.columns], int)

    @cached_property
    def shown(self) -> Array:
        """(visits, columns) bool."""
        return np.asarray(self.pages[:, self.features] == [column.slot for column in self.columns])

    @cached_property
    def centred(self) -> Array:
        """(visits, columns): 1 or 0 for shown or not, less the chance of being shown.

        This is the centred treatment of Robinson (1988), or the treatment's residual.
        Its mean is 0 for any visitor at any time, however the policy leaned. So whatever goes with
        it was caused by the variant, and a visit whose page was certain counts for nothing.
        """
        starts = self.experiment.starts
        slots = [starts[column.feature_slot] + column.slot for column in self.columns]
        centred = self.shown - self.chances[:, slots].astype(float)
        return np.where(np.abs(centred) < 1e-6, 0.0, centred)  # chances are stored as float32

    @cached_property
    def centred_group(self) -> Array:
        """(visits,): the same for being outside the holdout."""
        return np.asarray(self.holdout_shares - self.held)
