"""Backups, made and read by Postgres's own programs, of whichever versions are installed."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from shutil import copyfileobj

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.binaries import client_install_line, installed
from pagebandit.store.postgres.urls import for_libpq

CLIENT = ("pg_dump", "pg_restore", "psql")
PORTABLE = ("--no-owner", "--no-privileges")  # so that any user can restore it, anywhere
# From version 17 on, pg_restore's script begins with this, which older servers refuse.
NEWER_SETTING = b"SET transaction_timeout = 0;\n"
FIRST_LINES = 100  # the settings stand within these


def back_up(database_url: str, file: Path) -> None:
    """A consistent copy, taken while all runs. A failure leaves an earlier file as it was."""
    clients, (connect, environment) = _clients(), _connection(database_url)
    asking = [f"{clients[max(clients)]}/psql", *connect, "-XAtc", "show server_version_num"]
    server = int(_run(asking, environment)) // 10_000
    # pg_dump refuses a newer server. The oldest that will do writes what most versions can read.
    if not (version := min((major for major in clients if major >= server), default=0)):
        raise Refusal(
            f"the server is Postgres {server}, and pg_dump {max(clients)} is too old for it; "
            f"run: {client_install_line(server)}"
        )
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        partial = Path(folder, "backup")
        partial.touch(mode=0o600)
        options = "--format=custom", "--compress=1", f"--file={partial}"
        _run([f"{clients[version]}/pg_dump", *connect, *PORTABLE, *options], environment)
        partial.replace(file)


def restore(database_url: str, file: Path) -> None:
    """All or nothing, into an empty database.

    Only the newest pg_restore reads every backup, but it cannot load one into an older server. So
    its script goes through psql, without the one setting that stands in the way. The script ends
    with its own COMMIT, so one that is cut short changes nothing.
    """
    clients, (connect, environment) = _clients(), _connection(database_url)
    newest = clients[max(clients)]
    reading = [f"{newest}/pg_restore", *PORTABLE, "-1", "--file=-", str(file.resolve())]
    loading = [f"{newest}/psql", *connect, "-Xq", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"]
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as errors:
        with (
            subprocess.Popen(reading, stdout=pipe, stderr=errors, env=environment) as reader,
            suppress(BrokenPipeError),  # psql has stopped, and has said why
            subprocess.Popen(loading, stdin=pipe, stderr=errors, env=environment) as psql,
        ):
            assert reader.stdout
            assert psql.stdin
            first = [reader.stdout.readline() for _ in range(FIRST_LINES)]
            psql.stdin.writelines(line for line in first if line != NEWER_SETTING)
            copyfileobj(reader.stdout, psql.stdin)
        if not reader.returncode and not psql.wait():
            return
        errors.seek(0)
        said = _one_line(errors.read(2000))
    if "already exists" in said:
        raise Refusal("that database is in use; restore into an empty one, or a new --data-dir")
    if "unsupported version" in said:
        install = client_install_line(_written_by(file))
        raise Refusal(f"pg_restore {max(clients)} is too old for {file}; run: {install}")
    raise Refusal(said or "the backup could not be restored")


def _written_by(file: Path) -> int | None:
    """An archive's header names the server's version, and then pg_dump's."""
    with file.open("rb") as opened:
        versions = re.findall(rb"\0\0\0(\d\d)(?:\.\d|beta|rc)", opened.read(500))
    return max(map(int, versions), default=None)


def _clients() -> dict[int, Path]:
    if not (found := installed(CLIENT)):
        raise Refusal(f"pg_dump and pg_restore are not installed; run: {client_install_line()}")
    return found


def _connection(database_url: str) -> tuple[list[str], dict[str, str]]:
    """The password goes in the environment, since any user can read a command line."""
    url, password = for_libpq(database_url)
    # The messages are asked for in English, since some are recognised by their words.
    environment = os.environ | {"LC_ALL": "C"} | ({"PGPASSWORD": password} if password else {})
    return ["--no-password", f"--dbname={url}"], environment


def _run(command: list[str], environment: dict[str, str]) -> bytes:
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode:
        raise Refusal(_one_line(done.stderr) or f"{command[0]} failed")
    return done.stdout


def _one_line(errors: bytes) -> str:
    return " ".join(line.strip() for line in errors.decode(errors="replace").splitlines()[:2])
