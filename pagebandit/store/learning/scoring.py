"""A scorer from the policy that is being served."""

import time

from pagebandit.model.experiment.steps import step_index
from pagebandit.model.explain.scoring import Scorer, predicts
from pagebandit.model.policy.policies import decode_policy
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import policies, samples
from pagebandit.store.postgres.database import Database

USUAL_VISITORS = 500


async def open_scorer(database: Database, name: str, step: str | None = None) -> Scorer:
    """With the first group whose strategy predicts. `step` is by default the first."""
    entry = await experiments.named(database, name)
    index = step_index(entry.experiment, step)
    served = {(row.step, row.group): row for row in await policies.served(database, [entry.id])}
    for group in entry.experiment.groups:
        if row := served.get((index, group.name)):
            view = entry.experiment.view(index, group.name)
            if predicts(policy := decode_policy(row.data, view), view):
                usual = await samples.latest_contexts(database, entry.id, index, USUAL_VISITORS)
                return Scorer(view, policy, usual, time.time())
    lacking = "it needs a group whose strategy is `network`"
    if any(group.strategy == "network" for group in entry.experiment.groups):
        delay = entry.experiment.definition.delay
        lacking = f"the trainer has yet to learn from a visit, which must first be {delay} old"
    raise Refusal(f"{name} has no model to score with: {lacking}", "experiment", 409)
