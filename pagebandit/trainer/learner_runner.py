"""A learner in the daemon: which of a round's visits are its own, and its checkpoint."""

import math
import secrets
from typing import Self

from pagebandit.model.arrays import from_array, pack, to_array, unpack
from pagebandit.model.credit.outcomes import Result
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.store.learning.policies import Checkpoint, Seat
from pagebandit.store.learning.queue import StoredVisit
from pagebandit.trainer.intake import Change, as_labels, as_visits
from pagebandit.trainer.learner import Learner
from pagebandit.trainer.strategies import learner_class, learns_from


class LearnerRunner:
    def __init__(
        self, view: Experiment, seat: Seat, learner: Learner, since: dict[str, float]
    ) -> None:
        self.learner, self.identity = learner, view.options.identity
        self._view, (self._step, self._group) = view, seat
        # By group, the earliest visit that it learned. A learner that began late must not be told
        # of conversions of visits that it never saw.
        self._since = since

    @classmethod
    def new(cls, view: Experiment, seat: Seat) -> Self:
        return cls(view, seat, learner_class(view.options.strategy)(view, secrets.randbits(32)), {})

    @classmethod
    def restore(cls, view: Experiment, seat: Seat, checkpoint: Checkpoint) -> Self:
        arrays = unpack(checkpoint.data)
        since = from_array(arrays.pop("since"), dict[str, float])
        return cls(view, seat, learner_class(view.options.strategy).restore(view, arrays), since)

    def checkpoint(self) -> Checkpoint:
        arrays = self.learner.save() | {"since": to_array(self._since)}
        return Checkpoint(self.identity, pack(arrays))

    def edit(self, view: Experiment) -> None:
        self._view = view
        self.learner.edit(view)

    def teach(self, changes: list[Change], now: float) -> None:
        view, since, events = self._view, self._since, bool(self._view.options.goals)
        (group,) = [group for group in view.groups if group.name == self._group]
        new: list[tuple[StoredVisit, Result]] = []
        corrected: list[tuple[StoredVisit, Result, Result]] = []
        for change in changes:
            visit, before, after = change.visit, change.before.visit, change.after.visit
            if after is None or visit.step != self._step or not learns_from(group, visit.group):
                continue
            known = visit.seen >= since.get(visit.group, math.inf)
            if before is None:
                new.append((visit, after))
                if not known:
                    since[visit.group] = visit.seen
            elif known and alters_label(change, events):
                corrected.append((visit, before, after))
        if new:
            visits, results = map(list, zip(*new, strict=True))
            self.learner.learn(as_visits(visits, view), as_labels(results), now)
        if corrected:
            visits, old, results = map(list, zip(*corrected, strict=True))
            self.learner.correct(as_visits(visits, view), as_labels(old), as_labels(results), now)


def alters_label(change: Change, events: bool) -> bool:
    """`events` is whether those other than the experiment's goal matter too."""
    before, after = change.before.visit, change.after.visit
    if before is None or after is None:
        return after is not None
    if events and before.events != after.events:
        return True
    return (before.converted, before.value, before.lag) != (after.converted, after.value, after.lag)
