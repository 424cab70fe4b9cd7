"""Public data sets are not part of the project. `PUBLIC_DATA` names a folder that holds them."""

import os
from pathlib import Path

import pytest


def public(name):
    """The path of one of them. Where it is absent, the test is skipped."""
    if "PUBLIC_DATA" not in os.environ or not Path(os.environ["PUBLIC_DATA"], name).exists():
        pytest.skip(f"needs {name} in the folder that PUBLIC_DATA names")
    return Path(os.environ["PUBLIC_DATA"], name)
