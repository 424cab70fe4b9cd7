"""What the trainer knows of each source, and its verdicts on them."""

from collections.abc import Iterable, Mapping

import msgspec

from pagebandit.model.credit import source_counts
from pagebandit.model.credit.source_counts import SourceCounts
from pagebandit.model.credit.source_evidence import SUSPICION_HITS
from pagebandit.model.credit.source_ledger import KEYED, POOL, SourceLedger
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
_decode = msgspec.msgpack.Decoder(dict[str, dict[int, int | float]]).decode


async def ledger(
    database: Database, experiment: int, step: int, sources: Iterable[int]
) -> SourceLedger:
    rows = await database.fetch(SQL["counts"], experiment, step, sorted({KEYED, POOL, *sources}))
    return SourceLedger({source: _decode(data) for source, data in rows})


async def notable(database: Database, experiment: int, step: int) -> dict[int, SourceCounts]:
    """The few sources that have had some event often enough to be judged."""
    rows = await database.fetch(SQL["notable"], experiment, step)
    return {source: _decode(data) for source, data in rows}


async def save(
    connection: Connection, experiment: int, step: int, counts: Mapping[int, SourceCounts]
) -> None:
    rows = [
        (
            source,
            round(source_counts.decided(own)),
            source > KEYED and source_counts.most_hits(own) >= SUSPICION_HITS,
            msgspec.msgpack.encode(own),
        )
        for source, own in sorted(counts.items())
    ]
    await connection.execute(SQL["save"], experiment, step, *zip(*rows, strict=True))


async def remove(connection: Connection, experiment: int, sources: Iterable[int]) -> None:
    await connection.execute(SQL["remove"], experiment, list(sources))


async def verdicts(database: Database, experiment: int) -> dict[int, str]:
    """The state of each source that has one."""
    return {row[0]: row[1] for row in await database.fetch(SQL["verdicts"], experiment)}


async def record(
    connection: Connection, experiment: int, source: int, state: str, evidence: str
) -> int:
    """Returns the number of its exclusion."""
    return int(await connection.fetchval(SQL["record"], experiment, source, state, evidence))


async def visits_of(database: Database, experiment: int, sources: Iterable[int]) -> list[bytes]:
    return [row[0] for row in await database.fetch(SQL["visits_of"], experiment, list(sources))]
