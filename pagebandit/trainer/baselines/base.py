"""What every classic learner does alike: hold one struct of state, and take labels with a sign."""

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

EXPLORE = 0.05  # the least random share: more finds a mistake or a change sooner, and costs more
VARIANT_SPREAD = 0.25  # how far a yield is expected to stray from the mean, relative to it


class State(Struct, kw_only=True):
    seed: int = 0
    visits: int = 0
    conversions: int = 0

    def rng(self) -> np.random.Generator:
        """The same stream until more is learned, so a restored learner goes on as it would have."""
        return np.random.default_rng([self.seed, self.visits, abs(self.conversions)])


S = TypeVar("S", bound=State)


class Classic(ABC, Generic[S]):
    """A `Learner`, once it has a `blank` state, `take` and `publish`."""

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
        """Only the network starts from earlier experiments."""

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
        """Totals hold nothing of a single visit."""

    def save(self) -> Arrays:
        return flatten(self.state)

    @classmethod
    def restore(cls, experiment: Experiment, arrays: Arrays) -> Self:
        learner = cls.__new__(cls)
        learner.state = unflatten(arrays, cls.blank)
        learner.edit(experiment)
        return learner

    def parts(self, visits: Visits) -> Array:
        """(visits,): each one's place among the named segments, or 0 for the rest."""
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
