"""Named queries, read from the `.sql` files beside this one."""

import re
from importlib.resources import files


def load(topic: str) -> dict[str, str]:
    """The queries of `sql/TOPIC.sql`, each of which follows a line `-- name: NAME`."""
    text = files(__package__).joinpath("sql", f"{topic}.sql").read_text("utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
