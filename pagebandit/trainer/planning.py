"""Keeps an experiment's evidence plan current in the daemon."""

import asyncio
import math

from pagebandit.model.evidence import planner
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.probes import Plan
from pagebandit.model.stats import lift
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tallying import Part
from pagebandit.store.experiments import status
from pagebandit.store.learning import tallies
from pagebandit.store.postgres.database import Database


class Planning:
    def __init__(self, database: Database, id: int) -> None:
        self._database, self._id = database, id
        self._plan, self._version = Plan(), 0
        self._visitors, self._news = -math.inf, 0  # when the plan was made, and changes since

    async def current(self, experiment: Experiment, changes: int, now: float) -> Plan:
        """`changes` are the visits that have matured or converted since the last call."""
        if not planner.needs_plan(experiment):
            return Plan()
        self._news += changes
        edited = experiment.version != self._version
        if edited or planner.is_due(self._visitors, self._visitors + self._news):
            known = await self._knowledge(experiment, now)
            self._plan = await asyncio.to_thread(planner.make_plan, experiment, known, now)
            self._visitors = lift.unweighted(lift.conversions(known.everyone)).visitors
            self._version, self._news = experiment.version, 0
        return self._plan

    async def _knowledge(self, experiment: Experiment, now: float) -> planner.Knowledge:
        database, id = self._database, self._id
        windows = [row.window(experiment) for row in await status.read(database, id)]
        window = max(windows, default=0.0)  # there is none if the experiment was just deleted
        first, ripe = planner.first_recent_day(now, window), now - window
        totals = await tallies.totals(database, {id: ripe}, [Part.RESULTS, Part.EFFECTS])
        recent = {
            part: await tallies.between(
                database, id, part, EVERYONE, first, ripe if part >= Part.RESULTS else tallies.NEVER
            )
            for part in Part
        }
        return planner.knowledge(experiment, totals[id], recent)
