"""Gets an analysis from the trainer or, where none runs, computes it here."""

import asyncio

import msgspec

from pagebandit.cli.app import note
from pagebandit.model.experiment.steps import step_index
from pagebandit.model.explain.insights import Insights
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import jobs, reports
from pagebandit.store.postgres.database import Database

POLL_SECONDS = 0.1


async def analysis(database: Database, name: str, step_name: str | None, *, last: bool) -> Insights:
    entry = await experiments.named(database, name)
    step = step_index(entry.experiment, step_name)
    if last:
        if found := (await jobs.latest(database, entry.id, step)).insights:
            return found
        raise Refusal(f"{name} has not been analysed yet; leave out --last")
    await jobs.request(database, entry.id, step)
    while (state := await jobs.latest(database, entry.id, step)).trainer_running:
        if state.state == "done" and state.insights:
            return state.insights
        if state.state == "failed":
            raise Refusal(f"the analysis failed: {state.error}")
        await asyncio.sleep(POLL_SECONDS)

    from pagebandit.trainer.insights.job import compute

    note("no trainer is running, so the visits that one has counted are analysed here")
    found = compute(await reports.for_analysis(database, entry, step))
    await jobs.finish(database, jobs.Job(entry.id, step), msgspec.json.encode(found))
    return found
