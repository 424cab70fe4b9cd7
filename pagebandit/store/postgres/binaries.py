"""Finds the system's or conda-forge's Postgres programs."""

import glob
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pagebandit.model.refusal import Refusal

OLDEST = 14
INSTALL_LINE = {"darwin": "brew install postgresql@17"}.get(
    sys.platform, "sudo apt-get install postgresql"
)
# Most systems keep the server's programs off PATH. `make` puts conda-forge's in the last two.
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
    if chosen := os.environ.get("PAGEBANDIT_POSTGRES_BIN"):
        places = [chosen]
    else:
        places = [found for place in USUAL_PLACES for found in glob.glob(os.path.expanduser(place))]
        if on_path := shutil.which("initdb"):
            places.append(str(Path(on_path).resolve().parent))
    versions = {_major(Path(place)): Path(place) for place in reversed(places)}
    if major is None and max(versions, default=0) >= OLDEST:
        return versions[max(versions)]
    if major is None:
        raise Refusal(f"Postgres {OLDEST} or later is not installed; run: {INSTALL_LINE}")
    if int(major) not in versions:
        raise Refusal(f"the data folder was made with Postgres {major}; install that version")
    return versions[int(major)]


def _major(folder: Path) -> int:
    if not (folder / "initdb").exists() or not (folder / "postgres").exists():
        return 0
    answer = subprocess.run([folder / "postgres", "--version"], capture_output=True, check=False)
    number = re.search(rb"\d+", answer.stdout)
    return int(number[0]) if number else 0
