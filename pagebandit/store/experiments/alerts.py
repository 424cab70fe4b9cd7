"""The health checks that are failing."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from pagebandit.model.stats.report import Check
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
QUIET_SECONDS = 3600.0  # an alert that comes back sooner is the same one
SETTLING_SECONDS = 3.0  # an alert that clears sooner is never announced


class Alert(Struct, frozen=True):
    check: Check
    paused: bool  # it has paused the experiment


async def raised(database: Database) -> dict[int, list[Alert]]:
    """The open alerts by experiment. An experiment that has none gets an empty list."""
    found = defaultdict(list)
    for id, name, title, message, paused in await database.fetch(SQL["raised"]):
        found[id].append(Alert(Check(name, title, False, message), paused))
    return found


async def record(
    database: Database, checks: Mapping[int, Sequence[Check]], own: Callable[[str], bool]
) -> None:
    """Raises an alert for each failing check, and clears those that no longer fail.

    The trainer and the workers make different checks, so each passes a test for its `own` names
    and leaves the other's alerts alone.
    """
    failing = {
        (id, check.name): (id, check.name, check.title, check.message)
        for id, found in checks.items()
        for check in found
        if not check.ok and own(check.name)
    }
    before = await raised(database)
    names = [(id, alert.check.name) for id in checks for alert in before[id]]
    if over := [key for key in names if own(key[1]) and key not in failing]:
        await database.fetch(SQL["clear"], *zip(*over, strict=True))
    if failing:
        columns = zip(*failing.values(), strict=True)
        await database.fetch(SQL["record"], *columns, QUIET_SECONDS, SETTLING_SECONDS)


async def note_pause(database: Database, experiment: int, name: str) -> None:
    await database.fetch(SQL["note_pause"], experiment, name)
