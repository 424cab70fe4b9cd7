"""Runs an experiment on an audience, through the learners, policies and rules that run live."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.funnel import with_journey
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.times import DAY, parse_duration
from pagebandit.trainer.intake import ROUND_VISITS
from pagebandit.trainer.offline.audience import Audience, Oracle
from pagebandit.trainer.offline.books import Books, ledger_of
from pagebandit.trainer.offline.seats import Seats, rounds
from pagebandit.trainer.strategies import learns_from

CLICK = "click"  # the event of a visitor who goes on to the next step
ORDER_SPREAD = 0.6  # the standard deviation of the logarithm of an order's value
USUAL_LAGS = 3  # This many mean lags hold 95% of the conversions, as the automatic window does.


class Clock(Struct, frozen=True):
    visits: int
    per_day: float
    start: float = 0.0


class Run:
    """One row for each visitor. Worth is expected conversions, or revenue if that is the goal."""

    def __init__(self, experiment: Experiment, clock: Clock, seed: int, lag: float = 0.0) -> None:
        count, steps = clock.visits, experiment.step_count
        self.experiment, self.clock, self.seats = experiment, clock, Seats(experiment, seed)
        given = experiment.definition.outcome_window
        self.books = Books(
            experiment, parse_duration(given) if given else max(DAY, USUAL_LAGS * lag)
        )
        self.proven: float | None = None  # when a replanning first found the lift proven
        self.seen = clock.start + np.arange(count) * (DAY / clock.per_day)
        self.groups = np.zeros(count, int)  # positions in `experiment.groups`: 0 is the holdout
        self.reached = np.zeros(count, int)  # the last step seen
        # For a step that was not reached, this holds what the visitor would have seen there.
        self.pages = np.tile(experiment.control, (count, 1))
        self.contexts: list[list[Context]] = [[] for _ in range(steps)]
        self.probabilities = np.ones((steps, count))
        self.labels = Labels.at_once(np.zeros(count))  # final outcomes, however late they come
        # The worth of the pages shown, of the best allowed ones, of an even split and the control.
        self.earned, self.best, self.even, self.control = np.zeros((4, count))
        # The chance to convert on the pages shown, and on the control.
        self.chances, self.control_chances = np.zeros((2, count))

    @property
    def regret(self) -> float:
        """What was lost against the best page for each visitor, in the holdout too."""
        return float((self.best - self.earned).sum())

    def visits(self, step: int = 0, rows: Array | None = None) -> Visits:
        """The visits in `rows`, or by default all at this step. A visit's key is its row."""
        rows = np.flatnonzero(self.reached >= step) if rows is None else rows
        own = [feature.step == step for feature in self.experiment.features]
        pages = np.where(own, self.pages[rows], self.experiment.control)
        contexts = [self.contexts[step][row] for row in rows.tolist()]
        return Visits(rows, self.seen[rows], contexts, pages, self.probabilities[step, rows])


def simulate(
    experiment: Experiment,
    audience: Audience,
    clock: Clock,
    seed: int = 0,
    progress: Callable[[int], object] = lambda visits: None,
    watch: Callable[[Run, int], object] = lambda run, visits: None,
) -> Run:
    """Runs the experiment. With the same seed, every strategy meets the same visitors.

    Their outcomes also come from common random numbers, which makes comparisons less noisy.
    """
    run, oracle = Run(experiment, clock, seed, audience.lag), Oracle(experiment, audience)
    rules = Rules(experiment)
    world, serving = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    matured, late = 0, np.zeros(0, int)
    for start, stop in rounds(clock.visits):
        now, rows = float(run.seen[start]), np.arange(start, stop)
        matured, late = _teach(run, matured, late, now)
        if run.seats.replan(run.books, start, now) and run.proven is None:
            run.proven = now if run.books.lift().verdict == "higher" else None
        contexts, personas = audience.arrive(rows / clock.visits, world)
        run.groups[rows], holdout = run.seats.place(world.random(len(rows)))
        chances = _serve(run, rows, contexts, serving)
        _respond(run, rows, personas, audience, world)
        _note(run, rows, holdout, chances)
        pages, control = run.pages[rows], np.tile(experiment.control, (len(rows), 1))
        run.earned[rows], run.control[rows] = (oracle.worth(personas, p) for p in (pages, control))
        run.chances[rows] = oracle.chances(personas, pages)
        run.control_chances[rows] = oracle.chances(personas, control)
        for allowed, alike in rules.split(run.contexts[-1][start:], now).items():
            kinds, places = np.unique(personas[alike], return_inverse=True)
            found = np.array([oracle.yardsticks(kind, allowed) for kind in kinds.tolist()])
            run.best[rows[alike]], run.even[rows[alike]] = found[places].T
        progress(stop)
        watch(run, stop)
    run.books.update(float(run.seen[-1]))
    # Coordinate ascent may have missed the best page, and regret must not be negative.
    np.maximum(run.best, run.earned, out=run.best)
    return run


def _serve(run: Run, rows: Array, contexts: list[Context], rng: np.random.Generator) -> Array:
    """Returns (steps, visitors, variant slots): the chances that would be logged."""
    experiment, now = run.experiment, float(run.seen[rows[0]])
    chances = np.zeros((experiment.step_count, len(rows), sum(experiment.sizes)), np.float32)
    for step in range(experiment.step_count):
        if step:
            contexts = [
                with_journey(experiment, context, {step - 1: (page.tobytes(), [CLICK])})
                for context, page in zip(contexts, run.pages[rows], strict=True)
            ]
        run.contexts[step] += contexts
        own = [slot for slot, feature in enumerate(experiment.features) if feature.step == step]
        for index, group in enumerate(experiment.groups):
            if index and (members := np.flatnonzero(run.groups[rows] == index)).size:
                theirs = [contexts[member] for member in members.tolist()]
                choice = run.seats.choose((step, group.name), theirs, now, rng)
                run.pages[rows[members, None], own] = choice.pages[:, own]
                run.probabilities[step, rows[members]] = choice.probabilities
                chances[step, members] = choice.chances
    return chances


def _note(run: Run, rows: Array, holdout: float, chances: Array) -> None:
    for step, own in enumerate(chances):
        reached = run.reached[rows] >= step
        visits, present = run.visits(step, rows[reached]), rows[reached]
        ledger = ledger_of(
            run.experiment,
            seen=visits.seen,
            groups=run.groups[present],
            holdouts=np.full(len(present), holdout),
            pages=visits.pages,
            chances=own[reached],
            labels=run.labels.take(present),
            step=step,
        )
        run.seats.note(run.books, ledger, visits.contexts)


def _respond(
    run: Run, rows: Array, personas: Array, audience: Audience, rng: np.random.Generator
) -> None:
    pages, count = run.pages[rows], len(rows)
    present = np.ones(count, bool)
    for step in range(run.experiment.step_count - 1):
        present &= rng.random(count) < audience.onward(step, personas, pages)
        run.reached[rows] += present
    lags = rng.exponential(audience.lag, count)
    won = present & (rng.random(count) < audience.rates(personas, pages))
    won &= lags <= run.experiment.attribution_window
    sizes = rng.lognormal(-(ORDER_SPREAD**2) / 2, ORDER_SPREAD, count)
    run.labels.converted[rows], run.labels.lags[rows] = won, won * lags
    run.labels.values[rows] = won * sizes * audience.order_values(personas, pages)


def _teach(run: Run, matured: int, late: Array, now: float) -> tuple[int, Array]:
    """Teaches the learners the visits that have matured and the conversions that came late.

    `matured` counts the visits already learned from, and `late` lists those of them whose
    conversion is still to come. Both are returned, updated.
    """
    experiment, labels = run.experiment, run.labels
    due = int(run.seen.searchsorted(now - experiment.delay, side="right"))
    new = np.arange(matured, min(due, len(run.contexts[0]), matured + ROUND_VISITS))
    arrived = run.seen[late] + labels.lags[late] <= now
    for (step, name), learner in run.seats.learners.items():
        group = run.seats.groups[step, name]
        heard = np.array([learns_from(group, other.name) for other in experiment.groups])
        fresh, fixed = (
            rows[heard[run.groups[rows]] & (run.reached[rows] >= step)]
            for rows in (new, late[arrived])
        )
        if fresh.size:
            final, known = labels.take(fresh), run.seen[fresh] + labels.lags[fresh] <= now
            so_far = Labels(final.converted & known, final.values * known, final.lags * known)
            learner.learn(run.visits(step, fresh), so_far, now)
        if fixed.size:
            misses = Labels.at_once(np.zeros(len(fixed)))
            learner.correct(run.visits(step, fixed), misses, labels.take(fixed), now)
    if new.size or arrived.any() or not run.contexts[0]:
        run.seats.publish(now)
    return matured + len(new), np.r_[late[~arrived], new[run.seen[new] + labels.lags[new] > now]]
