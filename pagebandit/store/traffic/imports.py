"""Storing a log's rows as visits that are learned from and never counted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.ids import RANDOM_BYTES, visit_ids
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.files.logs import Log, headings
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic.visits import add_partitions

SQL = queries.load(__name__)
BATCH = 2000
OLDEST = 3650 * DAY  # each month of visits costs a partition
OUR_ID = re.compile("[0-9a-f]{32}")


class Imported(Struct, frozen=True):
    imported: int
    already_known: int
    skipped: int  # their pages show variants that the experiment does not have


async def import_log(database: Database, entry: Entry, log: Log) -> Imported:
    """Each batch is stored whole or not at all, and running it again adds only what is missing."""
    experiment, now = entry.experiment, await experiments.now(database)
    # Rows without a time are old enough to be learned from at once.
    seen = np.nan_to_num(log.visits.seen, nan=entry.created - experiment.delay)
    if (latest := seen.max()) > now + DAY or seen.min() < now - OLDEST:
        fault = "is in the future" if latest > now + DAY else "is over ten years old"
        day = np.datetime64(int(latest if latest > now + DAY else seen.min()), "s").astype("M8[D]")
        raise Refusal(f"{day} {fault}; the log's times must be in the last ten years", "time")
    wanted = log.usable & ~await _own(database, entry, log)
    all_series, seen = _series(entry, log, seen, wanted), np.minimum(seen, now)
    shares = Rules(experiment).widest.shares.astype("<f4").tobytes()

    async def store(rows: Array, ids: list[bytes]) -> int:
        await add_partitions(database, ids)
        visits, labels = log.visits.take(rows), log.labels.take(rows)
        added: int = await database.value(
            SQL["import"], entry.id, experiment.version, IMPORTED, experiment.definition.goal,
            shares, ids, seen[rows].tolist(), log.steps[rows].tolist(),
            [page.tobytes() for page in visits.pages], visits.probabilities.tolist(),
            [msgspec.json.encode(context).decode() for context in visits.contexts],
            labels.converted.tolist(), labels.values.tolist(), labels.lags.tolist(),
        )  # fmt: skip
        return added

    stored = 0
    for part in _batches(all_series):
        # An import that runs at the same time may take some of the free ids first.
        while missing := await _missing(database, entry, log, part):
            rows, ids, expected = np.array(list(missing)), list(missing.values()), len(missing)
            added = [await store(rows[some], ids[some]) for some in _slices(expected)]
            stored += sum(added)
            if sum(added) == expected:
                break
    usable = int(log.usable.sum())
    return Imported(stored, usable - stored, len(log) - usable)


class Series(Struct, gc=False):
    """Rows that share a `visit_id`, or else a time, a page and an outcome.

    Their visits' ids are made from what they share and a running number. The context is no part of
    an id, since an edit of the experiment changes it. It is compared with the stored visits'.
    """

    second: int
    shared: bytes
    rows: list[int]  # those that are to be imported
    length: int = 0  # how many of its ids to look up

    def ids(self, experiment: int) -> list[bytes]:
        told = (b"%d %d %b" % (self.second, n + 1, self.shared) for n in range(self.length))
        digests = b"".join(blake2b(one, digest_size=RANDOM_BYTES).digest() for one in told)
        return visit_ids(experiment, self.second, digests)


def _series(entry: Entry, log: Log, seen: Array, wanted: Array) -> Iterable[Series]:
    timed, converted = not np.isnan(log.visits.seen[0]), log.labels.converted.tolist()
    # Trailing controls are stripped from a page, so that adding a feature changes no id.
    traits = [
        f"{id}/{step}".encode() if id else bytes([step, won]) + page.tobytes().rstrip(b"\0")
        for id, step, won, page in zip(
            log.ids, log.steps.tolist(), converted, log.visits.pages, strict=True
        )
    ]
    # Rows with neither a time nor an id look alike, so they are told apart by their whole file.
    whole = b"" if timed or log.ids.all() else blake2b(b"\n".join(sorted(traits))).digest()
    found: dict[tuple[int, bytes], Series] = {}
    for row, (at, trait) in enumerate(zip(seen.tolist(), traits, strict=True)):
        second = int(at if timed else entry.created)
        series = found.setdefault((second, trait), Series(second, whole + trait, []))
        series.length += 1
        if wanted[row]:
            series.rows.append(row)
    return found.values()


def _batches(all_series: Iterable[Series]) -> Iterator[list[Series]]:
    batch, size = [], 0
    for series in all_series:
        batch.append(series)
        if (size := size + series.length) >= BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))


async def _missing(
    database: Database, entry: Entry, log: Log, asking: list[Series]
) -> dict[int, bytes]:
    """A free id for each row that no stored visit stands for."""
    missing: dict[int, bytes] = {}
    slots = sorted(headings(entry.experiment)[1].values())
    while asking:
        ids, longer = [series.ids(entry.id) for series in asking], []
        stored = await _contexts(database, entry, [id for its in ids for id in its])
        for series, its in zip(asking, ids, strict=True):
            free, rows = [id for id in its if id not in stored], series.rows
            if rows and len(free) < len(its):
                known = [stored[id] for id in its if id in stored]
                rows = _unmatched(log, rows, known, [] if log.ids[rows[0]] else slots)
            if len(rows) <= len(free):
                missing.update(zip(rows, free, strict=False))
            else:  # other logs have made the series longer than this one's
                series.length *= 2
                longer.append(series)
        asking = longer
    return missing


def _unmatched(log: Log, rows: list[int], stored: list[Context], slots: list[int]) -> list[int]:
    """Pairs rows off with stored contexts, which lack the fields that were added since."""
    left = Counter(tuple(one[slot] for slot in slots if slot < len(one)) for one in stored)
    lengths, unmatched = sorted(set(map(len, left)), reverse=True), []
    for row in rows:
        own = tuple(log.visits.contexts[row][slot] for slot in slots)
        if (twin := next((own[:n] for n in lengths if left[own[:n]]), None)) is None:
            unmatched.append(row)
        else:
            left[twin] -= 1
    return unmatched


async def _contexts(database: Database, entry: Entry, ids: list[bytes]) -> dict[bytes, Context]:
    """Of those of the visits that are stored."""
    found: dict[bytes, Context] = {}
    for some in _slices(len(ids)):
        rows = await database.fetch(SQL["contexts"], entry.id, ids[some])
        found.update((id, tuple(msgspec.json.decode(context))) for id, context in rows)
    return found


async def _own(database: Database, entry: Entry, log: Log) -> Array:
    """(visits,): which are the experiment's own, as an export of it holds."""
    ours = [bytes.fromhex(id) for id in log.ids if OUR_ID.fullmatch(id)]
    known = {id.hex() for id in await _contexts(database, entry, ours)}
    return np.array([id in known for id in log.ids])


async def own_ids_after(database: Database, experiment: int, after: bytes) -> list[bytes]:
    """The next batch of the visits that were not imported."""
    rows = await database.fetch(SQL["after"], experiment, after, IMPORTED, BATCH)
    return [row[0] for row in rows]
