"""The stages that keep the tallies, from which every report is made."""

import numpy as np

from pagebandit.model.experiment import Experiment
from pagebandit.model.outcomes import Result
from pagebandit.model.report import WHOLE_GROUP, Tally
from pagebandit.model.times import DAY
from pagebandit.store import leases, tallies
from pagebandit.store.database import Database
from pagebandit.store.leases import Lease
from pagebandit.store.queue import Stage
from pagebandit.trainer.intake import Change, Intake, take


async def count(database: Database, lease: Lease, stage: Stage, wait: float) -> Intake:
    """One round. Settling counts only what a visit did while it waited."""
    intake = await take(database, lease.experiment, stage, wait)
    differences = _differences(intake.changes, intake.entry.experiment)
    async with leases.leading(database, lease) as connection:
        await tallies.add(connection, lease.experiment, stage, differences)
        await intake.commit(connection)
    return intake


def _amounts(result: Result | None) -> tuple[float, ...]:
    return (
        (0, 0, 0, 0) if result is None else (1, result.converted, result.value, result.unverified)
    )


def _differences(changes: list[Change], experiment: Experiment) -> list[Tally]:
    parts: dict[tuple[int, str], list[Change]] = {}
    for change in changes:
        parts.setdefault((int(change.visit.seen // DAY), change.visit.group), []).append(change)
    found = []
    for (day, group), part in parts.items():
        amounts = np.array([_amounts(change.after.visit) for change in part], float)
        amounts -= np.array([_amounts(change.before.visit) for change in part])
        pages = experiment.pages([change.visit.page for change in part])
        cells = {(WHOLE_GROUP, 0): amounts.sum(axis=0)}
        steps = np.array([change.visit.step for change in part])
        for feature, shown in enumerate(pages.T):
            own = steps == experiment.features[feature].step
            sums = np.stack([np.bincount(shown, column * own) for column in amounts.T], axis=1)
            cells |= {(feature, variant): row for variant, row in enumerate(sums)}
        found += [
            Tally(day, group, feature, variant, round(row[0]), round(row[1]), row[2], row[3])
            for (feature, variant), row in cells.items()
            if row.any()
        ]
    return found
