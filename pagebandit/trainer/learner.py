"""The seam between strategies and those who run them: the daemon, the simulator and replay."""

from collections.abc import Sequence
from typing import Protocol, Self

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.policy import Policy


class Learner(Protocol):
    """Learns for one (experiment, step, group). `now` is the caller's clock, in seconds."""

    loss: float | None  # recent log loss per visit, scored before learning from it

    def __init__(self, experiment: Experiment, seed: int) -> None: ...

    def inherit(self, ancestors: Sequence[tuple[Experiment, Arrays]]) -> None:
        """Starts from the checkpoints of earlier experiments. Called before any learning."""

    def edit(self, experiment: Experiment) -> None:
        """Moves to a later version of the experiment, keeping what was learned."""

    def learn(self, visits: Visits, labels: Labels, now: float) -> None:
        """Takes each matured visit once, roughly in order of time, 1 to 20,000 at a time."""

    def correct(self, visits: Visits, before: Labels, after: Labels, now: float) -> None:
        """Changes the labels of visits that were learned earlier, however long ago."""

    def forget(self, keys: Array) -> None:
        """Drops whatever it keeps of these single visits. What it learned from them may stay."""

    def publish(self, now: float) -> Policy: ...

    def save(self) -> Arrays: ...

    @classmethod
    def restore(cls, experiment: Experiment, arrays: Arrays) -> Self:
        """`experiment` is the version that was current at `save`, or a later one."""
