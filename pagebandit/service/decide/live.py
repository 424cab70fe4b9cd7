"""One experiment as a worker serves it: its rules, its policies and their caches."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from pagebandit.model.arrays import Damaged
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.audience import admission, audience_test
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Group
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.experiment.steps import step_index
from pagebandit.model.ids import lot
from pagebandit.model.policy.menu import Menu, offer
from pagebandit.model.policy.policies import decode_planned, first_policy
from pagebandit.model.policy.probes import PlannedPolicy
from pagebandit.service.decide.draw_cache import DrawCache
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning.policies import Seat, Served

CACHED_PAGES = 1024


class Step:
    """One step of one version of an experiment. It outlives the policies, and so do its caches."""

    def __init__(self, experiment: Experiment, index: int) -> None:
        self.index, self.experiment = index, experiment.view(index)
        self.rules = Rules(self.experiment)
        self.control = experiment.control.tobytes()
        certain = np.zeros(sum(experiment.sizes), "<f4")
        certain[experiment.control + self.rules.widest.starts] = 1
        self.control_probabilities = certain.tobytes()
        self.describe = lru_cache(CACHED_PAGES)(self._describe)
        self._today = lru_cache(CACHED_PAGES)(self._as_today)

    def still_allowed(self, stored: bytes, context: Context, now: float) -> bytes | None:
        """A stored page with today's features, or None if a retirement or a rule bars it."""
        return self._today(stored, self.rules.allowed(context, now))

    def _as_today(self, stored: bytes, allowed: Allowed) -> bytes | None:
        retired = [feature.retired for feature in self.experiment.features]
        pages = np.where(retired, self.experiment.control, self.experiment.pages([stored]))
        return pages.tobytes() if allowed.holds(pages)[0] else None

    def _describe(self, page: bytes) -> tuple[dict[str, str], dict[str, Any]]:
        """A page's variant names and its values, by feature."""
        shown = self.experiment.variants(page)
        return {f: v.name for f, v in shown.items()}, {f: v.value for f, v in shown.items()}


class Live:
    """Immutable but for its caches: a change makes a new one."""

    def __init__(self, entry: Entry, served: Sequence[Served], old: "Live | None" = None) -> None:
        if old and old.experiment.version != entry.experiment.version:
            old = None
        self.entry, self.id = entry, entry.id
        self.experiment: Experiment = old.experiment if old else entry.experiment
        self.admits = admission(self.experiment, self.id)
        self._in_audience = audience_test(self.experiment)
        indices = range(self.experiment.step_count)
        self.steps: list[Step] = old.steps if old else [Step(self.experiment, i) for i in indices]
        self.policies: dict[Seat, DrawCache] = {}  # of every group but the holdout
        self.damaged = False  # a policy could not be read, so an earlier one is served
        published = {(row.step, row.group): row for row in served}
        for step, group in product(self.steps, self.experiment.groups[1:]):
            seat = step.index, group.name
            row, view = published.get(seat), self.experiment.view(*seat)
            known = old.policies[seat] if old else None
            try:
                if row and (not known or known.version != row.version):
                    known = DrawCache(decode_planned(row.data, view), row.version)
            except Damaged:
                self.damaged = True
            self.policies[seat] = known or DrawCache(
                PlannedPolicy(first_policy(group.strategy, view)), 0
            )
        # Every seat's policy carries the same plan. These are the shares for new visitors.
        self.groups = next(iter(self.policies.values())).policy.plan.groups(self.experiment)

    def step(self, name: str | None) -> Step:
        """By default the first."""
        return self.steps[0 if name is None else step_index(self.experiment, name)]

    def group_of(self, visitor: bytes) -> Group:
        place = lot(visitor, self.id)
        for group in self.groups:
            if place < group.share:
                break
            place -= group.share
        return group

    def random_share(self, seat: Seat, now: float) -> float:
        """It holds for a whole second, since each change voids the choices drawn ahead."""
        return self.policies[seat].policy.random_share(self.experiment, now // 1)

    def menu(self, seat: Seat, contexts: Sequence[Context], allowed: Allowed, now: float) -> Menu:
        policy = self.policies[seat].policy
        return offer(policy.candidates, contexts, allowed, self.random_share(seat, now))

    def page_for_all(self, step: Step, context: Context, now: float) -> bytes:
        """What is shown while the experiment is not running.

        A shipped page stays within the audience, since it may be an offer that is only for them.
        """
        if self.entry.shipped and self._in_audience(context):
            return step.still_allowed(self.entry.shipped, context, now) or step.control
        return step.control
