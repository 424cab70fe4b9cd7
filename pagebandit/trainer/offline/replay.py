"""Off-policy evaluation: what strategies would have earned on a log.

Each visit is scored before it is learned from (progressive validation). The estimators are in
`model/stats/off_policy.py`.
"""

from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Visits
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.experiment.groups import HOLDOUT, LEARNER, GroupSection
from pagebandit.model.refusal import Refusal
from pagebandit.model.stats.off_policy import Evaluation, PolicyValue, evaluate, mean_of, vetted
from pagebandit.model.times import DAY
from pagebandit.store.files.logs import Log
from pagebandit.trainer.intake import ROUND_VISITS
from pagebandit.trainer.offline.seats import Seats, rounds
from pagebandit.trainer.strategies import with_strategy

# This strategy is the reward model of the doubly robust estimate, whichever one is evaluated.
MODEL = "network"


class Replayed(Struct, frozen=True):
    visits: int  # the visits that the estimates rest on
    left_out: int  # visits of groups that never varied their page, which are only learned from
    measure: str  # see `Experiment.measure`
    logged: PolicyValue  # what the log itself earned per visit
    strategies: dict[str, Evaluation]


def with_page(experiment: Experiment, page: dict[str, str]) -> Experiment:
    """The experiment with one group, which shows these variants and otherwise the controls."""
    experiment.page(page, "--page")
    groups = {LEARNER: GroupSection(strategy="fixed", page=page)}
    named = replace(experiment, definition=replace(experiment.definition, groups=groups))
    return with_strategy(named, "fixed")


def replay(
    experiment: Experiment,
    log: Log,
    entrants: Mapping[str, Experiment],
    now: float,
    *,
    step: int = 0,
    seed: int = 0,
    progress: Callable[[int], object] = lambda visits: None,
) -> Replayed:
    """An entrant is the experiment with one group, as `with_strategy` makes it."""
    log = log.take(np.flatnonzero(log.steps == step))
    scored = _randomised(log)
    timed = not np.isnan(log.visits.seen[0])
    if not timed:  # A log without times is treated as one day's traffic, with no delay.
        log = replace(log, visits=replace(log.visits, seen=np.linspace(now, now + DAY, len(log))))
    seen, seat, rng = log.visits.seen, (step, LEARNER), np.random.default_rng(seed)
    everyone = {MODEL: with_strategy(experiment, MODEL), **entrants}
    seats = {n: Seats(replace(e, scheduled=float(seen[0])), seed) for n, e in everyone.items()}
    revenue = experiment.definition.optimize == "revenue"

    def expect(visits: Visits, pages: Pages) -> Array:
        found = seats[MODEL].policies[seat].predict(visits.contexts, pages)
        expected = None if found is None else found.spend if revenue else found.rates
        return np.zeros(len(pages)) if expected is None else expected

    expected = np.zeros(len(log))
    chances, expected_own = ({name: np.zeros(len(log)) for name in entrants} for _ in range(2))
    learned = 0
    for start, stop in rounds(len(log)):
        at, rows = float(seen[start]), np.arange(start, stop)
        due = min(start, int(seen.searchsorted(at - timed * experiment.delay, side="right")))
        if due > learned or not start:
            _teach(list(seats.values()), log.take(np.arange(learned, due)), step, at)
            learned = due
        visits = log.visits.take(rows)
        expected[rows] = expect(visits, visits.pages)
        for name in entrants:
            own = np.empty_like(visits.pages)  # one draw from each menu is enough to be unbiased
            for places, menu in seats[name].menus(seat, visits.contexts, at):
                chances[name][rows[places]] = menu.probabilities(visits.pages[places])
                own[places] = menu.choose(rng).pages
            expected_own[name][rows] = expect(visits, own)
        progress(stop)

    rewards = (log.labels.values if revenue else log.labels.converted.astype(float))[scored]
    found = {
        name: evaluate(
            rewards,
            (chances[name] * log.usable / log.visits.probabilities)[scored],
            expected[scored],
            expected_own[name][scored],
        )
        for name in entrants
    }
    highest = float(rewards.max()) if revenue else 1.0
    found = {name: vetted(one, highest) for name, one in found.items()}
    logged = mean_of(rewards, enough=bool(rewards.any())).within(highest)
    return Replayed(len(rewards), len(log) - len(rewards), experiment.measure, logged, found)


def _randomised(log: Log) -> Array:
    """Marks the rows of groups that randomised their pages.

    The others, such as the holdout, say nothing about the pages that they never show.
    """
    varied = set(log.groups[log.visits.probabilities < 1].tolist()) - {HOLDOUT}
    if not varied:
        raise Refusal("no visit in the log was given its page at random, so it cannot be replayed")
    return np.array([group in varied for group in log.groups.tolist()])


def _teach(everyone: list[Seats], log: Log, step: int, now: float) -> None:
    log = log.take(np.flatnonzero(log.usable))
    for seats in everyone:
        for start in range(0, len(log), ROUND_VISITS):
            part = log.take(np.arange(start, min(len(log), start + ROUND_VISITS)))
            seats.learners[step, LEARNER].learn(part.visits, part.labels, now)
        seats.publish(now)
