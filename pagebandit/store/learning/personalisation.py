"""Reads what the served policy and the latest analysis know of who does best with which variant."""

import asyncio
from contextlib import suppress

from pagebandit.model.advice.standing import Personalisation
from pagebandit.model.arrays import Damaged
from pagebandit.model.explain.insights import FoundRule
from pagebandit.model.explain.parts import own_fields
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import jobs
from pagebandit.store.learning.scoring import open_scorer
from pagebandit.store.postgres.database import Database


async def read(database: Database, entry: Entry, measure: str) -> Personalisation:
    if not own_fields(experiment := entry.experiment):
        return Personalisation()
    rules: list[FoundRule] = []
    forecast: dict[str, float] = {}
    for index, step in enumerate(experiment.definition.steps or [""]):
        found = (await jobs.latest(database, entry.id, index)).insights
        # An edit may have changed what a rule's names mean, and rules are for one measure only.
        if found and (found.version, found.measure) == (experiment.version, measure):
            rules += found.rules
        with suppress(Refusal, Damaged):  # No policy predicts yet.
            scorer = await open_scorer(database, experiment.name, step or None)
            forecast |= await asyncio.to_thread(scorer.forecast, measure == "revenue")
    return Personalisation(rules, forecast)
