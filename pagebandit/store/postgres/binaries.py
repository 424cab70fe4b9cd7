"""Finds the system's or conda-forge's Postgres programs."""

import glob
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pagebandit.model.refusal import Refusal

OLDEST = 14
INSTALL_LINE = {"darwin": "brew install postgresql@17"}.get(
    sys.platform, "sudo apt-get install postgresql"
)
# Most systems keep these programs off PATH. `make` puts conda-forge's in the last two.
USUAL_PLACES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/opt/pagebandit/postgres/bin",
    "~/.local/share/pagebandit/postgres/bin",
)


def find_binaries(major: str | None = None) -> Path:
    """The folder of the newest Postgres, or of the major version that a cluster was made with."""
    versions = installed(("postgres", "initdb"))
    if major is None and max(versions, default=0) >= OLDEST:
        return versions[max(versions)]
    if major is None:
        raise Refusal(f"Postgres {OLDEST} or later is not installed; run: {INSTALL_LINE}")
    if int(major) not in versions:
        raise Refusal(f"the data folder was made with Postgres {major}; install that version")
    return versions[int(major)]


def installed(programs: Sequence[str]) -> dict[int, Path]:
    """By major version, the first folder that has all of these programs."""
    if chosen := os.environ.get("PAGEBANDIT_POSTGRES_BIN"):
        places = [Path(chosen)]
    else:
        places = [Path(p) for place in USUAL_PLACES for p in glob.glob(os.path.expanduser(place))]
        # A program on PATH may be a link into the folder that has its fellows.
        for folder in map(Path, os.get_exec_path()):
            places += [Path(os.path.realpath(folder / programs[0])).parent, folder]
    found: dict[int, Path] = {}
    for place in dict.fromkeys(places):
        if all(os.path.exists(place / name) for name in programs):
            asking = [str(place / programs[0]), "--version"]
            answer = subprocess.run(asking, capture_output=True, check=False).stdout
            if number := re.search(rb"\d+", answer):
                found.setdefault(int(number[0]), place)
    return found


def client_install_line(major: int | None = None) -> str:
    """The command that installs pg_dump and pg_restore, without a server where that is possible."""
    if sys.platform == "darwin":
        return f"brew install postgresql@{major}" if major else INSTALL_LINE
    install = "sudo apt-get install postgresql-client"
    return f"{install}-{major} (from Postgres's own repository, if need be)" if major else install
