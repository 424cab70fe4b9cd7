"""Leaving visits out, and working an experiment out again from the visits that are stored."""

from pagebandit.model.credit.exclusions import Exclusion, Exclusions
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_moment
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import leases, tallies
from pagebandit.store.learning.queue import Stage
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
# Why stored visits are left out. A recount works these out again, and keeps the workers' counts.
STORED_REASONS = ["excluded", "set_aside", "duplicate", "not_displayed"]


async def exclusions(database: Database, experiment: int) -> Exclusions:
    by_admin, set_aside = [], set()
    for state, source, since, until in await database.fetch(SQL["exclusions"], experiment):
        if state == "set_aside":
            set_aside.add(source)
        else:
            by_admin.append(Exclusion(source, since, until))
    return Exclusions(by_admin, set_aside)


async def exclude(
    database: Database,
    name: str,
    source: int | None,
    since: str | None,
    until: str | None,
    author: str,
) -> str:
    """Leaves a source's or a period's visits out of the counts and the model, for good."""
    parts = {"source": source, "from": since, "until": until}
    if all(part is None for part in parts.values()):
        raise Refusal("name a `source`, a period (`from`, `until`), or both")
    if source is not None and not 0 < source < 2**31:
        raise Refusal("must be the number that the report gives", "source")
    start = None if since is None else parse_moment(since, "from")
    end = None if until is None else parse_moment(until, "until", end_of_day=True)
    if start is not None and end is not None and start >= end:
        raise Refusal("must be before `until`", "from")
    async with database.transaction() as connection:
        id = await _hold(connection, name)
        number = await connection.fetchval(SQL["exclude"], id, source, start, end)
        what = " ".join(f"{key} {part}".strip() for key, part in parts.items() if part is not None)
        return await _redo(connection, id, author, f"exclusion {number}: {what}")


async def include(database: Database, name: str, exclusion: int, author: str) -> str:
    """Takes an exclusion back. If it was a source's, the trainer never sets that aside again."""
    async with database.transaction() as connection:
        id = await _hold(connection, name)
        found = 0 < exclusion < 2**31 and await connection.fetch(SQL["include"], id, exclusion)
        if not found:
            raise Refusal(
                "there is none with this number; the history lists them", "exclusion", 404
            )
        ((state, source),), said = found, f"took back exclusion {exclusion}"
        if source is not None:
            said += f", and trusts source {source} from now on"
            await connection.execute(SQL["keep"], id, source)
        if state != "doubted":
            return await _redo(connection, id, author, said)
        await experiments.note(connection, id, author, [said])
        return said


async def retrain(database: Database, name: str, author: str) -> str:
    async with database.transaction() as connection:
        return await _redo(connection, await _hold(connection, name), author, "started afresh")


async def recount(connection: Connection, experiment: int) -> None:
    """Does what an upgrade has asked for."""
    await leases.revoke(connection, experiment)
    await _redo(connection, experiment, "trainer", "upgraded")


async def relearn(connection: Connection, experiment: int, why: str) -> None:
    """Has the learners start again from the stored visits. The tallies stay."""
    await leases.revoke(connection, experiment)
    await connection.execute(SQL["drop_learning"], experiment)
    await connection.execute(SQL["requeue"], experiment, Stage.LEARN)
    await experiments.note(connection, experiment, "trainer", [f"{why}; retraining"])


async def _hold(connection: Connection, name: str) -> int:
    id = (await experiments.named(connection, name)).id
    await leases.revoke(connection, id)
    return id


async def _redo(connection: Connection, id: int, author: str, why: str) -> str:
    if (first_day := await connection.fetchval(SQL["first_day"], id)) is not None:
        await tallies.clear(connection, id, first_day)
        await connection.execute(SQL["drop_left_out"], id, first_day, STORED_REASONS)
    for query in ("drop_learning", "drop_counting"):
        await connection.execute(SQL[query], id)
    await connection.execute(SQL["requeue"], id, Stage.COUNT)
    await experiments.note(connection, id, author, [said := f"{why}; recounting and retraining"])
    return said
