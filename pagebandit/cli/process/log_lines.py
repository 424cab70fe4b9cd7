"""Log lines of the long-running commands, on standard error: as text, or as a JSON object each."""

import json
import logging
import os
import traceback
from datetime import UTC, datetime


class Lines(logging.Formatter):
    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self._role, self._as_json = role, as_json

    def format(self, record: logging.LogRecord) -> str:
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%SZ}"
        entry = {"time": time, "level": record.levelname.lower(), "role": self._role}
        entry["message"] = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            # Only an error's first line is logged, since Postgres's details quote the refused row.
            frames = "".join(traceback.format_tb(error.__traceback__))
            summary = f"{type(error).__name__}: {error}".partition("\n")[0]
            entry["error"] = f"Traceback:\n{frames}{summary}"
        if self._as_json:
            return json.dumps(entry)
        return (
            "{time} {level} {role}: {message}".format(**entry)
            + f"\n{entry.get('error', '')}".rstrip()
        )


def start_logging(role: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(role, os.environ.get("PAGEBANDIT_LOG_FORMAT") == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pagebandit").setLevel(logging.INFO)
    # Sanic's messages quote URLs and addresses, which must stay out of the log.
    logging.getLogger("sanic").setLevel(logging.CRITICAL)
