"""What the learner expects of the pages that were shown, and of the control page in their place."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Damaged
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.explain.scoring import predicts
from pagebandit.model.policy.policies import decode_policy
from pagebandit.model.policy.policy import Policy
from pagebandit.model.stats.tallying import Ledger
from pagebandit.store.learning import policies
from pagebandit.store.learning.policies import Seat
from pagebandit.store.postgres.database import Database


def is_predicted(experiment: Experiment) -> bool:
    """Only the lift of a single group under an automatic holdout has a use for predictions."""
    return experiment.sizes_holdout and len(experiment.definition.groups) == 1


async def served_policies(
    database: Database, id: int, experiment: Experiment
) -> dict[Seat, Policy]:
    found = {}
    for row in await policies.served(database, [id]) if is_predicted(experiment) else ():
        if row.group in experiment.definition.groups:
            with suppress(Damaged):  # the workers ask for a new one
                found[row.step, row.group] = decode_policy(row.data, experiment.view(row.step))
    return found


def with_predictions(
    ledger: Ledger, contexts: Sequence[Context], served: Mapping[Seat, Policy]
) -> Ledger:
    experiment, predicted = ledger.experiment, np.zeros((len(contexts), 2, 2))
    for (step, _), policy in served.items() if is_predicted(experiment) else ():
        rows = np.flatnonzero(ledger.steps == step)
        if len(rows) and predicts(policy, experiment):
            own, shown = [contexts[row] for row in rows.tolist()], ledger.pages[rows]
            for side, pages in enumerate([shown, np.tile(experiment.control, (len(rows), 1))]):
                if found := policy.predict(own, pages):
                    predicted[rows, 0, side] = found.rates
                    predicted[rows, 1, side] = 0.0 if found.spend is None else found.spend
    return replace(ledger, predicted=predicted)
