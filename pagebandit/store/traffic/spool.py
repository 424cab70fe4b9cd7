"""What a machine keeps for when Postgres is away: a bounded SQLite file, which its workers
share. It holds the visits and events that were answered, and the last catalog.

Every call blocks, and opens its own connection, so any thread may make it.
"""

import fcntl
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.experiment.definition import DEFAULT_SITE
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Unavailable
from pagebandit.store.traffic.events import NewEvent
from pagebandit.store.traffic.visits import NewVisit

log = logging.getLogger(__name__)

SQL = queries.load(__name__)
FORMAT = 1
PAGE_BYTES = 4096


class SpooledVisit(Struct, frozen=True, array_like=True, tag="visit"):
    seen: float
    experiment: int
    step: int
    definition: int
    visit: NewVisit
    after: bytes | None = None  # an earlier step's visit, whose visitor could not be looked up


class SpooledEvent(Struct, frozen=True, array_like=True, tag="event"):
    seen: float
    event: NewEvent
    # The event's `visit` is then a visitor's hash, and its `experiment` may be 0 for all of `site`.
    by_visitor: bool = False
    currency: str | None = None  # of an event by visitor
    site: str = DEFAULT_SITE


class SpooledInterruption(Struct, frozen=True, array_like=True, tag="interruption"):
    """A visitor who was given a page of a stopped experiment, and may have a visit to it."""

    seen: float
    experiment: int
    visitor: bytes
    keyed: bool


Spooled = SpooledVisit | SpooledEvent | SpooledInterruption
_decode = msgspec.msgpack.Decoder(Spooled).decode


class Spool:
    def __init__(self, data_dir: Path, megabytes: float = 2**20, run: str = "") -> None:
        """Processes with the same `run` share a monotonic clock."""
        self._path, self._run = data_dir / "spool.sqlite", run
        self._most_pages = int(megabytes * 2**20 / PAGE_BYTES)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction. A full spool, like a full disk, makes the service unavailable."""
        try:
            self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, timeout=2, isolation_level=None)) as file:
                (version,) = file.execute("pragma user_version").fetchone()
                if version > FORMAT:
                    raise Unavailable("the spool was made by a newer pagebandit")
                if not version:
                    file.executescript(SQL["create"])
                file.executescript(SQL["settings"].format(pages=self._most_pages))
                with file:
                    file.execute("begin immediate")
                    yield file
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"the spool cannot be used: {error}") from error

    def add_visits(self, visits: Sequence[SpooledVisit]) -> list[SpooledVisit]:
        """Returns each visitor's visit: the one given, unless they already have one here."""
        kept = []
        with self._open() as file:
            for spooled in visits:
                key = spooled.visit.visitor, spooled.experiment, spooled.step, spooled.visit.keyed
                if found := _assigned(file, *key):
                    kept.append(found)
                else:
                    file.execute(SQL["add"], (*key, spooled.visit.id, *self._stamped(spooled)))
                    kept.append(spooled)
        return kept

    def assigned(
        self, experiment: int, step: int, visitors: Sequence[tuple[bytes, bool]]
    ) -> list[SpooledVisit | None]:
        """The visit that each of these visitors, given with `keyed`, has here."""
        with self._open() as file:
            return [
                _assigned(file, visitor, experiment, step, keyed) for visitor, keyed in visitors
            ]

    def add_interruptions(self, interruptions: Sequence[SpooledInterruption]) -> None:
        rows = [(None, 0, 0, False, one.visitor, *self._stamped(one)) for one in interruptions]
        with self._open() as file:
            file.executemany(SQL["add"], rows)

    def add_events(self, events: Sequence[SpooledEvent]) -> None:
        rows = [(None, 0, 0, False, e.event.visit, *self._stamped(e)) for e in events]
        with self._open() as file:
            file.executemany(SQL["add"], rows)

    def _stamped(self, item: Spooled) -> tuple[bytes, str, float]:
        return msgspec.msgpack.encode(item), self._run, time.monotonic()

    def waiting(self) -> int:
        """At most this many visits and events are waiting; exactly so unless some were erased."""
        with self._open() as file:
            return int(file.execute(SQL["waiting"]).fetchone()[0])

    def oldest(self, most: int, ahead: float) -> dict[int, Spooled]:
        """Dated by Postgres's clock, of which this machine's is `ahead` by so many seconds.

        This run's are dated by their age, which no jump of a clock changes.
        """
        with self._open() as file:
            rows = file.execute(SQL["oldest"], [most]).fetchall()
        tick_zero, found = time.time() - ahead - time.monotonic(), {}
        for number, data, run, tick in rows:
            item = _decode(data)
            seen = tick_zero + tick if run == self._run else item.seen - min(ahead, 0)
            found[number] = replace(item, seen=seen)
        return found

    def remove(self, last: int) -> None:
        """Removes all up to this number, which Postgres now has."""
        with self._open() as file:
            file.execute(SQL["remove"], [last])

    def forget(self, traces: Sequence[bytes], concerned: Callable[[Spooled], bool]) -> int:
        """Removes what these visitor hashes and visit ids name, and returns how many visits."""
        with self._open() as file:

            def find(query: str, keys: Sequence[bytes]) -> list[Any]:
                rows = [row for key in keys for row in file.execute(SQL[query], [key])]
                return [found for found, data in rows if concerned(_decode(data))]

            ids = find("visits_of", traces)
            file.executemany(SQL["forget"], [[row] for row in find("naming", [*traces, *ids])])
        return len(ids)

    @contextmanager
    def replaying(self) -> Iterator[bool]:
        """Whether it is this worker's turn. One replays at a time, which keeps events in order."""
        with self._lock_file() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True

    def keep(self, copies: Mapping[str, bytes]) -> None:
        """Stores copies of what Postgres holds, by name."""
        with self._open() as file:
            file.executemany(SQL["keep"], copies.items())

    def keep_only(self, prefix: str, names: Sequence[str]) -> None:
        """Removes the other copies whose names begin with `prefix`."""
        with self._open() as file:
            file.execute(SQL["keep_only"], [f"{prefix}*", msgspec.json.encode(names).decode()])

    def kept(self, prefix: str) -> list[bytes]:
        with self._open() as file:
            return [data for (data,) in file.execute(SQL["kept"], [f"{prefix}*"])]

    def belong_to(self, secret: bytes) -> None:
        """Ties the spool to a database. One that was tied to another is put aside, unreplayed."""
        if self.kept("secret") == [secret]:
            return
        with self._lock_file() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.kept("secret") not in ([], [secret]):
                aside = self._path.with_name(f"spool-{int(time.time())}.sqlite")
                log.warning("the spool is another database's, and has been moved to %s", aside)
                self._path.rename(aside)
            self.keep({"secret": secret})

    def _lock_file(self) -> IO[str]:
        try:
            return self._path.with_suffix(".lock").open("a")
        except OSError as error:
            raise Unavailable(f"the spool cannot be used: {error}") from error

    def exists(self) -> bool:
        return self._path.exists()


def _assigned(
    file: sqlite3.Connection, visitor: bytes, experiment: int, step: int, keyed: bool
) -> SpooledVisit | None:
    found = file.execute(SQL["assigned"], (visitor, experiment, step, keyed)).fetchone()
    return msgspec.msgpack.decode(found[0], type=SpooledVisit) if found else None
