"""Traffic that keeps its own ledger, and a Postgres to which things can be done."""

import asyncio
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import AsyncExitStack, contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import asyncpg
import msgspec
import psutil

from pagebandit.store.postgres.cluster import Cluster
from pagebandit.store.postgres.database import Database, Unavailable
from tests.client import Client
from tests.reaper import signal_all
from tests.servers import eventually, sql


@contextmanager
def frozen(*processes):
    signal_all(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        signal_all(processes, signal.SIGCONT)


@contextmanager
def stalled(url, locking):
    """One of our processes takes locks, sends half of its next statement, and says no more."""

    async def stall():
        connection = await stack.enter_async_context(Database(url).transaction())
        await connection.execute(locking)
        await connection.prepare("select 1")

    stack = AsyncExitStack()
    with asyncio.Runner() as runner:
        runner.run(stall())
        try:
            yield
        finally:
            with suppress(Unavailable):  # its connection has been closed for it
                runner.run(stack.aclose())


class Traffic:
    """Visitors who arrive, sometimes return and sometimes buy.

    Each call goes to one of the ports at random, and is retried until it is answered.
    """

    def __init__(self, ports, name, per_second=60, connections=6):
        self.name, self._ports, self._pause = name, ports, connections / per_second
        self.visits = {}  # the ids that were answered, by visitor
        self.orders = {}  # values, by visitor
        self.timings = []  # (when it was sent, seconds) of each answered decision
        self.failures = []  # (when, status or error) of each call that had to be retried
        self._stop, self._count = threading.Event(), 0
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._run(connections)], daemon=True
        )
        self._thread.start()

    async def _run(self, connections):
        await asyncio.gather(*(self._visit(random.Random(seed)) for seed in range(connections)))

    async def _visit(self, rng):
        clients = [Client(port) for port in self._ports]
        while not self._stop.is_set():
            self._count += 1
            returning = rng.random() < 0.15
            visitor = f"person-{rng.randint(1, self._count) if returning else self._count}"
            context = {"source": rng.choice("abc"), "cart": 100 * rng.random()}
            decision = await self._call(clients, "decide", {"visitor": visitor, "context": context})
            self.visits.setdefault(visitor, set()).add(decision["visit"])
            if rng.random() < 0.2:
                who = rng.choice([{"visit": decision["visit"]}, {"visitor": visitor}])
                order = who | {"id": f"order-{rng.getrandbits(64)}", "value": rng.randint(1, 99)}
                for _ in range(rng.choice([1, 1, 2])):
                    await self._call(clients, "convert", order, key=True)
                self.orders.setdefault(visitor, []).append(order["value"])
            await asyncio.sleep(rng.expovariate(1 / self._pause))

    async def _call(self, clients, call, body, key=False):
        while True:
            sent, client = time.monotonic(), random.choice(clients)
            try:
                path = f"/v1/experiments/{self.name}/{call}"
                status, data = await asyncio.wait_for(client.send(path, body, key), 20)
            except (OSError, EOFError) as error:
                status = type(error).__name__
            if status == 200:
                if call == "decide":
                    self.timings.append((sent, time.monotonic() - sent))
                return msgspec.json.decode(data)
            self.failures.append((sent, status))
            await asyncio.sleep(0.1)

    def flow(self, decisions=30):
        """Waits until this many more decisions have been answered."""
        wanted = len(self.timings) + decisions
        try:
            eventually(lambda: len(self.timings) >= wanted)
        except AssertionError as error:
            error.add_note(f"at {time.monotonic()}, the last failures were {self.failures[-12:]}")
            raise

    def stop(self):
        self._stop.set()
        self._thread.join(120)
        assert not self._thread.is_alive(), "a call was never answered"

    def reconcile(self, server, database_url):
        """Stops, and checks Postgres and the trainer's counts against the ledger."""
        self.stop()
        assert not {500, 400, 404} & {status for _, status in self.failures}
        answered = {bytes.fromhex(id) for ids in self.visits.values() for id in ids}
        orders = [value for values in self.orders.values() for value in values]
        stored = "select count(*) from visit where id = any($1)", list(answered)
        eventually(lambda: sql(database_url, *stored)[0][0] == len(answered), 300)
        sold = "select count(*) from event join experiment e on e.id = experiment where e.name = $1"
        eventually(lambda: sql(database_url, sold, self.name)[0][0] >= len(orders), 300)
        report = server.settled_report(self.name)
        expected = {
            "visits": len(self.visits),
            "trained": len(self.visits),
            "conversions": len(self.orders),
            "value": sum(orders),
            "unmatched": 0,
        }
        found = {key: report[key] for key in expected}
        assert found == expected, (found, expected)
        return expected


class Postgres:
    """A cluster of its own, reached at `url` through a link that can be cut, or at `direct`."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._cluster = Cluster(folder)
        assert self._cluster.claim()
        self.direct, self.log = self._cluster.start(), folder / "postgres.log"
        self.sockets = parse_qs(urlsplit(self.direct).query)["host"][0]
        self._linked, self._loop = asyncio.Event(), asyncio.new_event_loop()
        self._linked.set()
        self._link = self._loop.run_until_complete(
            asyncio.start_server(self._relay, "127.0.0.1", 0)
        )
        self.port = self._link.sockets[0].getsockname()[1]
        self.url = f"postgresql://pagebandit@127.0.0.1:{self.port}/postgres?sslmode=disable"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def _relay(self, reader, writer):
        async def pump(source, sink):
            with suppress(OSError):
                while data := await source.read(1 << 18):
                    await self._linked.wait()
                    sink.write(data)
                    await sink.drain()
            sink.close()

        with suppress(OSError):
            answers, requests = await asyncio.open_unix_connection(f"{self.sockets}/.s.PGSQL.5432")
            await asyncio.gather(pump(reader, requests), pump(answers, writer))
        writer.close()

    def _processes(self):
        master = psutil.Process(self._cluster.process.pid)
        return [master, *master.children()]

    @contextmanager
    def cut_off(self):
        """Bytes go nowhere, and arrive late when the link returns."""
        self._loop.call_soon_threadsafe(self._linked.clear)
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._linked.set)

    def slow(self, seconds):
        """Each statement that stores visits takes this much longer."""
        return self._after_inserts("assignment", f"perform pg_sleep({seconds})")

    def no_room_for(self, table):
        return self._after_inserts(table, "raise disk_full")

    @contextmanager
    def _after_inserts(self, table, statement):
        body = f"begin {statement}; return null; end"
        sql(self.direct, f"create function fault() returns trigger language plpgsql as '{body}'")
        sql(self.direct, f"create trigger fault after insert on {table} execute function fault()")
        try:
            yield
        finally:
            sql(self.direct, "drop function fault cascade")

    def frozen(self):
        return frozen(*self._processes())

    def killed(self):
        signal_all(self._processes(), signal.SIGKILL)
        return self._down()

    def restarted(self):
        self._cluster.process.send_signal(signal.SIGINT)
        return self._down()

    @contextmanager
    def _down(self):
        self._cluster.process.wait()
        try:
            yield
        finally:
            self._start_again()

    def megabytes(self):
        return int(subprocess.check_output(["du", "-sm", self._cluster.folder]).split()[0])

    @contextmanager
    def moved_to(self, disk):
        home, away = self._cluster.folder, disk / "postgres"
        with self.restarted():
            subprocess.run(["mv", home, away], check=True)
            home.symlink_to(away)
        try:
            yield
        finally:
            with self.restarted():
                home.unlink()
                subprocess.run(["mv", away, home], check=True)

    @contextmanager
    def out_of_log(self, full):
        """Uses up the log's spare files while the disk is `full`, until Postgres panics."""
        switch = "select pg_logical_emit_message(true, 'test', ''), pg_switch_wal()"
        # The slot keeps checkpoints from giving files back.
        sql(self.direct, "select pg_create_physical_replication_slot('held', true)")
        with full():
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                for _ in range(5000):
                    sql(self.direct, switch)
            eventually(lambda: re.search("PANIC.*No space left", self.log.read_text()))
            yield
        with self.restarted():  # as its supervisor would, if it has given up
            pass
        sql(self.direct, "select pg_drop_replication_slot('held')")

    def _start_again(self):
        process = self._cluster.spawn()
        while not self._cluster.url():
            if process.poll() is not None:  # as while a killed one's last processes linger
                process = self._cluster.spawn()
            time.sleep(0.1)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._link.close)
        self._cluster.stop()
        shutil.rmtree(self._cluster.folder)
