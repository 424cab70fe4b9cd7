"""One page for everyone: the one named, or another group's best, frozen after so many visits."""

from collections.abc import Sequence

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Pages
from pagebandit.model.policy.fixed_policy import FixedPolicy
from pagebandit.model.policy.policy import Policy
from pagebandit.trainer.baselines.base import BaselineState, Classic

# The page is frozen after this many of the group's own visits. Until then, the group shows the
# other group's best page so far.
AFTER = 5000
AUDIENCE = 200  # The best page is chosen for this many recent visitors.
FINALISTS = 12  # The policy's predictions choose among this many of its commonest pages.


class FixedState(BaselineState, kw_only=True):
    page: bytes = b""
    frozen: bool = False
    audience: list[tuple[int, Context]] = []  # each with its visit's key


class FixedLearner(Classic[FixedState]):
    blank = FixedState

    @property
    def source(self) -> str | None:
        """The group whose policy it still needs to `follow`."""
        return None if self.state.frozen else self.options.best_of

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        if shown and self.source:
            new = zip(visits.keys[-AUDIENCE:].tolist(), visits.contexts[-AUDIENCE:], strict=True)
            self.state.audience = [*self.state.audience, *new][-AUDIENCE:]

    def forget(self, keys: Array) -> None:
        gone = set(keys.tolist())
        self.state.audience = [visit for visit in self.state.audience if visit[0] not in gone]

    def follow(self, policy: Policy, now: float) -> None:
        state, after = self.state, self.options.after
        contexts = [context for _, context in state.audience] or [self.experiment.context({})]
        state.page = best_page(policy, contexts, self.allowed, self.revenue).tobytes()
        if state.visits >= (AFTER if after is None else after):
            state.frozen, state.audience = True, []

    def publish(self, now: float) -> FixedPolicy:
        if not self.state.page:
            return FixedPolicy.named(self.experiment)
        return FixedPolicy(self.experiment.pages([self.state.page])[0])


def best_page(
    policy: Policy, contexts: Sequence[Context], allowed: Allowed, revenue: bool
) -> Pages:
    """The one page for all of these visitors: the best predicted, or else the most offered."""
    offered = policy.candidates(contexts, allowed).reshape(-1, len(allowed.sizes))
    pages, counts = np.unique(offered, axis=0, return_counts=True)
    pages = pages[np.argsort(-counts, kind="stable")[:FINALISTS]]
    predicted = policy.predict([*contexts] * len(pages), pages.repeat(len(contexts), axis=0))
    if predicted is None:
        return np.asarray(pages[0])
    yields = predicted.spend if revenue and predicted.spend is not None else predicted.rates
    return np.asarray(pages[yields.reshape(len(pages), -1).mean(axis=1).argmax()])
