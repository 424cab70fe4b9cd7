"""Backups, made and read by Postgres's own `pg_dump` and `pg_restore`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.binaries import find_binaries
from pagebandit.store.postgres.database import without_pooler

PORTABLE = ("--no-owner", "--no-privileges")  # so that any user can restore it, anywhere


def back_up(database_url: str, file: Path) -> None:
    """A consistent copy, taken while all runs. A failure leaves an earlier file as it was."""
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        partial = Path(folder, "backup")
        partial.touch(mode=0o600)
        _run("pg_dump", database_url, "--format=custom", "--compress=1", f"--file={partial}")
        partial.replace(file)


def restore(database_url: str, file: Path) -> None:
    """All or nothing, into an empty database."""
    _run("pg_restore", database_url, "--single-transaction", str(file.resolve(strict=True)))


def _run(program: str, database_url: str, *options: str) -> None:
    try:
        path = str(find_binaries() / program)
    except Refusal:  # a machine that uses an outside Postgres needs only the client programs
        if not (path := shutil.which(program) or ""):
            raise
    # The password goes in the environment, since any user can read a command line.
    database_url = without_pooler(database_url)
    password, environment = urlsplit(database_url).password, dict(os.environ)
    if password is not None:
        database_url = database_url.replace(f":{password}@", "@", 1)
        environment["PGPASSWORD"] = unquote(password)
    command = [path, "--no-password", f"--dbname={database_url}", *PORTABLE, *options]
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").splitlines()[:2])
        if "already exists" in said:
            raise Refusal("that database is in use; restore into an empty one, or a new --data-dir")
        raise Refusal(said or f"{program} failed")
