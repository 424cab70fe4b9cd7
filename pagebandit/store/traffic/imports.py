"""Storing a log's rows as visits that are learned from and never counted."""

import re
from collections import Counter
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.ids import RANDOM_BYTES, visit_ids
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.files.logs import Log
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
    ids, seen = _ids(entry, log, seen), np.minimum(seen, now)
    await add_partitions(database, ids)
    shares = Rules(experiment).widest.shares.astype("<f4").tobytes()
    usable, stored = np.flatnonzero(log.usable), 0
    for start in range(0, len(usable), BATCH):
        rows = await _foreign(database, entry, log, usable[start : start + BATCH])
        visits, labels = log.visits.take(rows), log.labels.take(rows)
        stored += await database.value(
            SQL["import"], entry.id, experiment.version, IMPORTED, experiment.definition.goal,
            shares, [ids[row] for row in rows], seen[rows].tolist(), log.steps[rows].tolist(),
            [page.tobytes() for page in visits.pages], visits.probabilities.tolist(),
            [msgspec.json.encode(context).decode() for context in visits.contexts],
            labels.converted.tolist(), labels.values.tolist(), labels.lags.tolist(),
        )  # fmt: skip
    return Imported(stored, len(usable) - stored, len(log) - len(usable))


def _ids(entry: Entry, log: Log, seen: Array) -> list[bytes]:
    """Ids that a row gets again in another copy of the file, or in a longer one with times or ids.

    They leave out what an edit of the experiment changes: the context, and new features.
    """
    timed, converted = not np.isnan(log.visits.seen[0]), log.labels.converted.tolist()
    traits = [
        f"{id}/{step}".encode() if id else bytes([step, won]) + page.tobytes().rstrip(b"\0")
        for id, step, won, page in zip(
            log.ids, log.steps.tolist(), converted, log.visits.pages, strict=True
        )
    ]
    # Rows with neither a time nor an id look alike, so they are told apart by their whole file.
    whole = b"" if timed or log.ids.all() else blake2b(b"\n".join(sorted(traits))).digest()
    ids, repeats = [], Counter[tuple[int, bytes]]()
    for at, trait in zip(seen.tolist(), traits, strict=True):
        second = int(at if timed else entry.created)
        repeats[second, trait] += 1
        told = b"%d %d %b%b" % (second, repeats[second, trait], whole, trait)
        ids += visit_ids(entry.id, second, blake2b(told, digest_size=RANDOM_BYTES).digest())
    return ids


async def _foreign(database: Database, entry: Entry, log: Log, rows: Array) -> Array:
    """Leaves out the experiment's own visits, which an export of it holds."""
    ours = [bytes.fromhex(id) for id in log.ids[rows] if OUR_ID.fullmatch(id)]
    known = {row[0].hex() for row in await database.fetch(SQL["existing"], entry.id, ours)}
    return rows[[id not in known for id in log.ids[rows]]]


async def own_ids_after(database: Database, experiment: int, after: bytes) -> list[bytes]:
    """The next batch of the visits that were not imported."""
    rows = await database.fetch(SQL["after"], experiment, after, IMPORTED, BATCH)
    return [row[0] for row in rows]
