"""The base class of the baseline learners, whose state is one struct.

A correction is learned by subtracting the old label and adding the new one.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Self, TypeVar

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.flatten import flatten, unflatten
from pagebandit.model.policy.encoding import Encoding
from pagebandit.model.policy.partitions import FirstFlag, segment_flags
from pagebandit.model.policy.policy import Policy
from pagebandit.model.policy.scored_policy import Published, ScoredPolicy, Scores

# This is the least random share. A larger one finds a mistake or a change sooner, but costs more.
EXPLORE = 0.05
# A variant's yield (conversions or revenue per visit) has this prior spread, relative to the mean.
VARIANT_SPREAD = 0.25


class BaselineState(Struct, kw_only=True):
    seed: int = 0
    visits: int = 0
    conversions: int = 0

    def rng(self) -> np.random.Generator:
        """Depends only on the state, so a restored learner continues exactly as it would have."""
        return np.random.default_rng([self.seed, self.visits, abs(self.conversions)])


S = TypeVar("S", bound=BaselineState)


class Classic(ABC, Generic[S]):
    """A subclass becomes a `Learner` by defining `blank`, `take` and `publish`."""

    blank: type[S]
    loss: float | None = None  # none of these strategies predicts a single visit

    def __init__(self, experiment: Experiment, seed: int) -> None:
        self.state = self.blank(seed=seed % 2**63)
        self.edit(experiment)

    @abstractmethod
    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        """Adds `shown` (1 or 0) visits for each row, and its label `sign` (1 or -1) times."""

    @abstractmethod
    def publish(self, now: float) -> Policy: ...

    def inherit(self, ancestors: Sequence[tuple[Experiment, Arrays]]) -> None:
        """Does nothing, because only the network starts from earlier experiments."""

    def edit(self, experiment: Experiment) -> None:
        self.experiment, self.options = experiment, experiment.options
        self.allowed = Rules(experiment).widest
        self.revenue = experiment.definition.optimize == "revenue"
        self.segments = segment_flags(experiment) if self.options.per_segment else Encoding()

    def learn(self, visits: Visits, labels: Labels, now: float) -> None:
        if len(visits):
            self.state.visits += len(visits)
            self.state.conversions += int(labels.converted.sum())
            self.take(visits, labels, shown=1, sign=1)

    def correct(self, visits: Visits, before: Labels, after: Labels, now: float) -> None:
        if len(visits):
            self.state.conversions += int(after.converted.sum()) - int(before.converted.sum())
            self.take(visits, before, shown=0, sign=-1)
            self.take(visits, after, shown=0, sign=1)

    def forget(self, keys: Array) -> None:
        """Does nothing by default, because totals keep no record of a single visit."""

    def save(self) -> Arrays:
        return flatten(self.state)

    @classmethod
    def restore(cls, experiment: Experiment, arrays: Arrays) -> Self:
        learner = cls.__new__(cls)
        learner.state = unflatten(arrays, cls.blank)
        learner.edit(experiment)
        return learner

    def parts(self, visits: Visits) -> Array:
        """(visits,): the number of each visit's first named segment, or 0 if it is in none."""
        return FirstFlag().parts(self.segments.inputs(visits.contexts))

    def policy(self, scores: Scores, floor: float) -> ScoredPolicy:
        return ScoredPolicy(Published(scores, self.evidence, floor), self.experiment.sizes)

    @property
    def evidence(self) -> float:
        """What the exploration schedule goes by: conversions, or misses where those are rarer."""
        return float(
            max(0, min(self.state.conversions, self.state.visits - self.state.conversions))
        )

    @property
    def explore(self) -> float:
        return self.options.explore or EXPLORE

    @property
    def choices(self) -> list[Array]:
        """For each feature, the slots of the variants that some visitor may see."""
        shares = np.split(self.allowed.shares, self.allowed.starts[1:])
        return [np.flatnonzero(feature) for feature in shares]
