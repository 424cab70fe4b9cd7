"""Real pagebandit processes, and the calls that tests make to them."""

import asyncio
import itertools
import os
import signal
import socket
import subprocess
import sys
import time

import asyncpg
import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from pagebandit.cli.connect import use
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.store.experiments import experiments
from tests.experiments import tables

TOKEN = "test-admin-token"
ADMIN = {"authorization": f"Bearer {TOKEN}"}
COMMAND = [sys.executable, "-m", "pagebandit"]
_numbers = itertools.count()


def eventually(check, seconds=60):
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PAGEBANDIT_")}
    return inherited | {"PAGEBANDIT_ADMIN_TOKEN": TOKEN} | more


def run(*arguments, cwd=None, **variables):
    """Runs one command to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        cwd=cwd,
        env=environment(**variables),
    )


def sql(database_url, query, *arguments):
    async def fetch():
        connection = await asyncpg.connect(database_url)
        try:
            return await connection.fetch(query, *arguments)
        finally:
            await connection.close()

    return asyncio.run(fetch())


def apply(database_url, features=None, name=None, **settings):
    """Creates or edits an experiment, by default without a holdout or a wait. Returns its name."""
    name = name or f"test-{next(_numbers)}"
    definition = convert_definition(
        tables(features, name, **{"delay": "1s", "holdout": 0} | settings)
    )

    async def work(database):
        async with database.transaction() as connection:
            await experiments.apply(connection, definition, "test")

    use(database_url, work)
    return name


class Process:
    """A long-running command, with its output in `log`."""

    def __init__(self, folder, *arguments, **variables):
        self.log = folder / f"process-{next(_numbers)}.log"
        with self.log.open("w") as log:
            self.popen = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment(**variables),
                start_new_session=True,
            )

    def children(self, word=""):
        """The processes below this one whose command line has the word."""
        found = []
        for child in psutil.Process(self.popen.pid).children(recursive=True):
            try:
                if not word or word in child.cmdline():
                    found.append(child)
            except psutil.Error:
                continue
        return found

    def stop(self, number=signal.SIGINT):
        self.popen.send_signal(number)
        try:
            return self.popen.wait(60)
        finally:
            self.popen.kill()  # if it has not stopped by then

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()


class Server(Process):
    """`up` or `serve`, on a port of its own. Without `database_url`, on a private Postgres."""

    def __init__(self, folder, database_url, *options, command="up", port=None, **variables):
        self.database_url, self.port = database_url, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        if database_url:
            variables["PAGEBANDIT_DATABASE_URL"] = database_url
        variables.setdefault("PAGEBANDIT_RATE_LIMIT", "0")
        super().__init__(folder, command, "--port", self.port, *options, **variables)
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        try:
            eventually(lambda: self.url in self.log.read_text() or self.popen.poll() is not None)
        except AssertionError:
            self.stop()
        assert self.popen.poll() is None, self.log.read_text()

    def apply(self, features=None, name=None, **settings):
        edited = apply(self.database_url, features, name, **settings)
        if name:
            self.wait_for_workers()
        return edited

    def wait_for_workers(self):
        """A change reaches every worker within two seconds; it takes a quarter of one."""
        time.sleep(1)

    def post(self, path, body=None, key=False):
        """`key` is True for the admin token, or another key. Fails unless the call succeeds."""
        headers = {"authorization": f"Bearer {TOKEN if key is True else key}"} if key else {}
        response = self.http.post(path, json=body, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def get(self, path, **query):
        response = self.http.get(path, params=query, headers=ADMIN)
        assert response.is_success, response.text
        return response.json()

    def decide(self, name, visitor=None, key=False, **body):
        return self.post(f"/v1/experiments/{name}/decide", {"visitor": visitor, **body}, key)

    def convert(self, name, key=False, **body):
        return self.post(f"/v1/experiments/{name}/convert", body, key)

    def operate(self, name, operation, **body):
        self.post(f"/v1/experiments/{name}/{operation}", body, key=True)
        self.wait_for_workers()

    def report(self, name, **query):
        return self.get(f"/v1/experiments/{name}/report", **query)

    def settled_report(self, name, stages=(0, 1)):
        """The report once the trainer has counted and learned all that was sent so far."""
        waiting = """select from queue join experiment e on e.id = experiment
            where name = $1 and stage = any($2::smallint[])"""
        eventually(lambda: not sql(self.database_url, waiting, name, stages))
        return self.report(name)

    def at_once(self, path, bodies, key=False):
        """Posts JSON bodies (or raw bytes) over up to 32 connections. Returns the responses."""

        async def send():
            responses, waiting = [None] * len(bodies), iter(enumerate(bodies))

            async def connection():
                headers = ADMIN if key else {}
                async with httpx.AsyncClient(
                    base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False
                ) as client:
                    for index, body in waiting:
                        sent = {"content": body} if isinstance(body, bytes) else {"json": body}
                        responses[index] = await client.post(path, **sent)

            await asyncio.gather(*(connection() for _ in range(min(32, len(bodies)))))
            return responses

        return asyncio.run(send())

    def decide_all(self, name, bodies, key=False):
        responses = self.at_once(f"/v1/experiments/{name}/decide", bodies, key)
        assert all(response.is_success for response in responses)
        return [response.json() for response in responses]

    def convert_all(self, name, bodies, key=False):
        responses = self.at_once(f"/v1/experiments/{name}/convert", bodies, key)
        assert all(response.is_success for response in responses)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        text = self.http.get("/metrics", headers=ADMIN).text
        values = [
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None
