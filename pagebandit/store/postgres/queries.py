"""Named queries, read from the `.sql` file beside the module that runs them."""

import re
from importlib.resources import files


def load(module: str) -> dict[str, str]:
    """The queries of a module, each of which follows a line `-- name: NAME`."""
    package, _, name = module.rpartition(".")
    text = files(package).joinpath(f"{name}.sql").read_text("utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
