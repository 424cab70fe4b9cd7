"""An experiment's learners and the policies that they last published, without a database."""

from collections.abc import Iterator, Sequence

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.planner import is_due, make_plan, needs_plan
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import Choice, Menu, offer
from pagebandit.model.policy.policies import first_policy
from pagebandit.model.policy.probes import Plan, PlannedPolicy
from pagebandit.model.stats.tallying import Ledger
from pagebandit.store.learning.policies import Seat
from pagebandit.trainer.intake import ROUND_VISITS
from pagebandit.trainer.learner import Learner
from pagebandit.trainer.offline.books import Books
from pagebandit.trainer.predictions import with_predictions
from pagebandit.trainer.strategies import learner_class, publish_all

# The daemon publishes every second or so, which would take too long here. A round adds this share
# to the visits so far: a larger one is faster, and leaves the policy further behind.
GROWTH = 0.04
SMALLEST_ROUND = 50
FEWEST_ROUNDS = 80  # so that late rounds stay short enough to follow a change


def rounds(visits: int) -> Iterator[tuple[int, int]]:
    """The first visit of each round, and the one after its last."""
    start = 0
    while start < visits:
        size = max(SMALLEST_ROUND, min(int(GROWTH * start), visits // FEWEST_ROUNDS, ROUND_VISITS))
        yield start, (start := min(visits, start + size))


class Drawn(Choice, frozen=True):
    chances: Array  # (visits, variant slots)


class Seats:
    """One learner for each *seat*, a pair of a step and a group other than the holdout."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        self.experiment, steps = experiment, range(experiment.step_count)
        self.rules = [Rules(experiment.view(step)) for step in steps]
        self.groups = {(s, group.name): group for s in steps for group in experiment.groups[1:]}
        self._views = {seat: experiment.view(*seat) for seat in self.groups}
        seeds = np.random.SeedSequence(seed).generate_state(len(self.groups)).tolist()
        self.learners: dict[Seat, Learner] = {
            seat: learner_class(group.strategy)(self._views[seat], own)
            for (seat, group), own in zip(self.groups.items(), seeds, strict=True)
        }
        self.policies = {
            seat: first_policy(group.strategy, self._views[seat])
            for seat, group in self.groups.items()
        }
        self.plan, self._planned_at = Plan(), -np.inf

    def publish(self, now: float) -> None:
        self.policies = publish_all(self.learners, now)

    def replan(self, books: Books, visits: int, now: float) -> bool:
        """Makes a new evidence plan if one is due after so many visits, as the daemon does."""
        if due := needs_plan(self.experiment) and is_due(self._planned_at, visits):
            books.update(now)
            self.plan, self._planned_at = make_plan(self.experiment, books.knowledge(), now), visits
        return due

    def note(self, books: Books, ledger: Ledger, contexts: Sequence[Context]) -> None:
        books.note(with_predictions(ledger, contexts, self.policies), contexts)

    def place(self, lots: Array) -> tuple[Array, float]:
        """Returns the index of the group for each lot in [0, 1), and the holdout's share."""
        groups = self.plan.groups(self.experiment)
        edges = np.cumsum([group.share for group in groups[:-1]])
        return edges.searchsorted(lots, side="right"), groups[0].share

    def menus(
        self, seat: Seat, contexts: Sequence[Context], now: float
    ) -> Iterator[tuple[Array, Menu]]:
        """The positions of the visitors who may see the same pages, and what they are offered."""
        policy = PlannedPolicy(self.policies[seat], self.plan.within(self._views[seat]))
        share = policy.random_share(self._views[seat], now)
        for allowed, rows in self.rules[seat[0]].split(contexts, now).items():
            distinct: dict[Context, int] = {}
            places = [distinct.setdefault(contexts[row], len(distinct)) for row in rows]
            menu = offer(policy.candidates, list(distinct), allowed, share)
            yield np.array(rows), menu.repeat(places, 1)

    def choose(
        self, seat: Seat, contexts: Sequence[Context], now: float, rng: np.random.Generator
    ) -> Drawn:
        pages = np.empty((len(contexts), len(self.experiment.features)), np.uint8)
        probabilities = np.empty(len(contexts))
        chances = np.empty((len(contexts), sum(self.experiment.sizes)), np.float32)
        for rows, menu in self.menus(seat, contexts, now):
            choice = menu.choose(rng)
            pages[rows], probabilities[rows] = choice.pages, choice.probabilities
            chances[rows] = menu.variant_probabilities()
        return Drawn(pages, probabilities, chances)
