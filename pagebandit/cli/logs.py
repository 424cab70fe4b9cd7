"""Log lines of the long-running commands, on standard error."""

import logging
import time


def start_logging(role: str) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        level=logging.WARNING,
        format=f"%(asctime)s %(levelname)s {role}: %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%SZ",
    )
    logging.getLogger("pagebandit").setLevel(logging.INFO)
    logging.getLogger("sanic").setLevel(logging.CRITICAL)  # its messages quote URLs and addresses
