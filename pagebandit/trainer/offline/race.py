"""Strategies side by side, each on the same audiences."""

import time
from collections.abc import Callable, Mapping

from msgspec import Struct

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.forecast import Forecast, forecast, mean_curve, stretches, typical
from pagebandit.trainer.offline.simulation import Clock, simulate
from pagebandit.trainer.strategies import learner_class


class Race(Struct, frozen=True):
    strategies: dict[str, Forecast]
    best_curve: list[float]
    control_curve: list[float]


def race(
    entrants: Mapping[str, Experiment],
    audiences: Mapping[int, Audience],
    clock: Clock,
    progress: Callable[[int], object],
) -> Race:
    """Runs every entrant on every audience. `audiences` is keyed by seed.

    `progress` is called with the visits so far, over all runs together.
    """
    found: dict[str, list[Forecast]] = {name: [] for name in entrants}
    best, control, done = [], [], 0

    def tell(visits: int) -> None:
        progress(done + visits)

    for seed, audience in audiences.items():
        for name, entrant in entrants.items():
            for group in entrant.groups[1:]:
                # This imports the learner now, so that the import is not timed.
                learner_class(group.strategy)
            began = time.perf_counter()
            run = simulate(entrant, audience, clock, seed, tell)
            found[name].append(forecast(run, time.perf_counter() - began))
            done += clock.visits
        best.append(stretches(run, run.best).tolist())
        control.append(stretches(run, run.control).tolist())
    strategies = {name: typical(forecasts) for name, forecasts in found.items()}
    return Race(strategies, mean_curve(best), mean_curve(control))
