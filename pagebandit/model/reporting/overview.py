"""Makes an experiment's row of the overview from tallies."""

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.assisted_lift import measured_lift
from pagebandit.model.evidence.estimates import Estimates
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.reporting.timeline import counts_of
from pagebandit.model.stats import lift
from pagebandit.model.stats.report import (
    Check,
    Lift,
    Overview,
)
from pagebandit.model.stats.tally import PULSE, VISITS, Tally
from pagebandit.model.times import DAY

RECENT_DAYS = 14


class LazyOverview(Struct, frozen=True):
    """An experiment's row in the overview. Its lifts take most of the time, so they are measured
    only when asked for."""

    row: Overview  # without its lifts
    experiment: Experiment
    results: Tally
    effects: Tally

    def lift(self, revenue: bool) -> Lift:
        return measured_lift(self.results, Estimates(self.effects, self.experiment, revenue))

    def whole(self) -> Overview:
        return replace(self.row, lift=self.lift(False), revenue_lift=self.lift(True))


def row_of(
    experiment: Experiment,
    traffic: Tally,
    results: Tally,
    effects: Tally,
    *,
    state: str,
    currency: str | None,
    created: float,
    alerts: list[Check],
    now: float,
) -> LazyOverview:
    recent: Array = np.zeros(RECENT_DAYS)
    if pulse := traffic.get(PULSE):
        ago = (int(now // DAY) - pulse.keys // DAY).clip(0)
        recent = np.bincount(ago, pulse.sums[:, VISITS], RECENT_DAYS)[RECENT_DAYS - 1 :: -1]
    row = Overview(
        **asdict(counts_of(lift.all_arms(traffic))),
        name=experiment.name,
        site=experiment.definition.site,
        state=state,
        currency=currency,
        optimize=experiment.definition.optimize,
        created=created,
        lift=Lift(),
        revenue_lift=Lift(),
        alerts=alerts,
        recent_visits=recent.astype(int).tolist(),
    )
    return LazyOverview(row, experiment, results, effects)
