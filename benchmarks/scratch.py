"""A throwaway Postgres for a benchmark, with the same settings as the private one."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from pagebandit.cli.connect import database_at


@contextmanager
def scratch():
    """Yields a temporary folder, and the URL of a new cluster in it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        database_at(Path(folder, "data"), None, create=True) as url,
    ):
        yield Path(folder), url
