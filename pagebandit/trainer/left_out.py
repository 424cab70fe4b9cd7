"""Counts the stored visits that no statistic uses. All the others are in the tallies."""

from collections import Counter
from collections.abc import Iterable

from pagebandit.model.credit.exclusions import Exclusions
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.times import DAY
from pagebandit.store.experiments import dropped
from pagebandit.store.learning.queue import StoredVisit
from pagebandit.store.postgres.database import Connection
from pagebandit.trainer.intake import Change


def by_reason(
    arrived: Iterable[StoredVisit], changes: Iterable[Change], exclusions: Exclusions
) -> Counter[tuple[str, int]]:
    """By reason and day. A visit is left out from its arrival until a change has it counted."""
    steps = [(visit, visit.seen, 1) for visit in arrived]
    for change in changes:
        if step := (change.after.visit is None) - (change.before.visit is None):
            decided = change.visit.seen - max(change.before.late, change.after.late)
            steps.append((change.visit, decided, step))
    counts = Counter[tuple[str, int]]()
    for visit, decided, step in steps:
        if visit.group == IMPORTED:
            reason = "imported"
        else:
            otherwise = "duplicate" if visit.alias_of else "not_displayed"
            reason = exclusions.reason(visit.source, decided) or otherwise
        counts[reason, int(decided // DAY)] += step
    return counts


async def store(connection: Connection, id: int, counts: Counter[tuple[str, int]]) -> None:
    await dropped.add_by_day(
        connection, {(id, "left_out", reason, day): n for (reason, day), n in counts.items()}
    )
