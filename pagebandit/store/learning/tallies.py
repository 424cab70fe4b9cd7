"""Tallies by part, segment and period. The trainer keeps them; reports never scan visits."""

import asyncio
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pagebandit.model.stats.periods import thinned
from pagebandit.model.stats.tally import PULSE, Table, Tally, decode, encode, negated, total
from pagebandit.model.stats.tallying import ALL_TIME, Part, Place
from pagebandit.model.times import DAY
from pagebandit.store.learning import queue
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
NEVER = 2**62
ZLIB_START = 0x78  # 0.1.0 stored its tallies uncompressed, and none of those starts with this


def _unpacked(data: bytes) -> Tally:
    return decode(zlib.decompress(data) if data[0] == ZLIB_START else data)


async def at(
    source: Database | Connection, experiment: int, places: Iterable[Place]
) -> dict[Place, Tally]:
    rows = await source.fetch(SQL["at"], experiment, *zip(*places, strict=True))
    return {Place(part, segment, start): _unpacked(data) for part, segment, start, data in rows}


async def add(connection: Connection, experiment: int, new: Iterable[tuple[Place, Tally]]) -> int:
    """Adds to each period and to all time, and returns the bytes written.

    The lease's lock keeps other writers out meanwhile.
    """
    parts: dict[Place, list[Tally]] = defaultdict(list)
    for place, tally in new:
        for own in {place, Place(place.part, place.segment, ALL_TIME)}:
            parts[own].append(tally)
    if not parts:
        return 0
    stored = await at(connection, experiment, parts)
    sums = {place: total([stored.get(place, {}), *more]) for place, more in parts.items()}
    for tally in sums.values():
        if PULSE in tally:
            tally[PULSE] = thinned(tally[PULSE])
    return await _save(connection, experiment, sums)


async def _save(connection: Connection, experiment: int, tallies: Mapping[Place, Tally]) -> int:
    # Compressing here shrinks the write-ahead log. Postgres logs each row whole, and by itself
    # compresses only those of over 2 kB.
    data = [zlib.compress(encode(tally), 1) for tally in tallies.values()]
    await connection.execute(SQL["save"], experiment, *zip(*tallies, strict=True), data)
    return sum(map(len, data))


async def clear(connection: Connection, experiment: int, first_day: int) -> None:
    """Removes the visits of a UTC day (counted from 1970) and of all later ones.

    Call it in a transaction that has revoked the lease.
    """
    for part, segment, data in await connection.fetch(SQL["clear"], experiment, first_day * DAY):
        left = total((await between(connection, experiment, part, segment)).values())
        if (pulse := _unpacked(data).get(PULSE)) and (kept := pulse.keys < first_day * DAY).any():
            left[PULSE] = Table(pulse.keys[kept], pulse.sums[kept])
        await _save(connection, experiment, {Place(part, segment, ALL_TIME): left})


async def between(
    source: Database | Connection,
    experiment: int,
    part: Part,
    segment: str,
    first: float = 0,
    last: float = NEVER,
) -> dict[int, Tally]:
    """The periods that start within these times, by their starts."""
    rows = await source.fetch(SQL["between"], experiment, part, segment, int(first), int(last))
    return await asyncio.to_thread(lambda: {start: _unpacked(data) for start, data in rows})


async def totals(
    database: Database, ripe: Mapping[int, float], parts: Sequence[Part], segment: str | None = None
) -> dict[int, dict[tuple[int, str], Tally]]:
    """The sums for all time, by experiment and then by part and segment.

    `ripe` has, for each experiment, the last moment whose outcome window has closed. Later periods
    are left out of the settled parts: they are there only if the window has since been lengthened.
    """
    moments = [int(moment) for moment in ripe.values()]
    rows = await database.fetch(SQL["totals"], list(ripe), moments, parts, segment)

    def decoded() -> dict[int, dict[tuple[int, str], Tally]]:
        found: dict[int, dict[tuple[int, str], Tally]] = {id: {} for id in ripe}
        for id, part, key, data, early in rows:
            whole = _unpacked(data)
            less = [negated(_unpacked(period)) for period in early]
            found[id][part, key] = total([whole, *less]) if less else whole
        return found

    return await asyncio.to_thread(decoded)


async def segments(database: Database, experiment: int) -> set[str]:
    return {row[0] for row in await database.fetch(SQL["segments"], experiment)}


async def visits_with(
    database: Database, experiment: int, segments: Iterable[str], events: Iterable[str]
) -> list[bytes]:
    """At least the visits that are in one of these values' segments, or hold one of the events."""
    fields = [key.partition("=") for key in segments]
    slots, values = [int(slot) for slot, _, _ in fields], [value for _, _, value in fields]
    names = [name.encode() for name in events]
    rows = await database.fetch(SQL["visits_with"], experiment, slots, values, names)
    return [row[0] for row in rows]


async def origin(database: Database, experiment: int) -> int | None:
    """The start of the experiment's first period."""
    start: int | None = await database.value(SQL["origin"], experiment)
    return start


async def set_window(connection: Connection, experiment: int, seconds: float) -> None:
    """Changes the automatic outcome window, and has what was settled credited by the new one."""
    await connection.execute(SQL["set_window"], experiment, seconds)
    await queue.revisit_events(connection, experiment)
