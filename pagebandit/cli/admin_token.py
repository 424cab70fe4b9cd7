"""The admin token: `PAGEBANDIT_ADMIN_TOKEN`, or else one that is kept in the data folder."""

import os
import secrets
from pathlib import Path

VARIABLE = "PAGEBANDIT_ADMIN_TOKEN"


def token_file(data_dir: Path) -> Path | None:
    """None if the variable is set."""
    return None if os.environ.get(VARIABLE, "").strip() else data_dir / "admin-token"


def admin_token(data_dir: Path) -> str:
    """Makes one if there is none yet."""
    if (file := token_file(data_dir)) is None:
        return os.environ[VARIABLE].strip()
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(secrets.token_urlsafe(32) + "\n")
    return file.read_text().strip()
