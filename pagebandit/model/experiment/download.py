"""An experiment written back as a file, with a note of the version that it came from."""

import re
from typing import Any

import msgspec
import tomli_w

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import LEARNER
from pagebandit.model.refusal import Refusal

STAMP = "# Downloaded from version {}. This line tells `pagebandit apply` which edits it has.\n"


def tables_of(definition: Definition) -> dict[str, Any]:
    tables: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(definition))
    if tables.get("groups") == {LEARNER: {}}:
        del tables["groups"]
    return tables


def as_toml(tables: dict[str, Any]) -> str:
    """Rules and goals are written as [[sections]]: TOML lets none be added to an inline list."""
    lists = {key: value for key in ("goals", "rules") if (value := tables.get(key))}
    try:
        parts = [tomli_w.dumps({key: tables[key] for key in tables if key not in lists})]
        parts += [
            f"[[{key}]]\n" + tomli_w.dumps({key: entry}).removeprefix(f"[{key}]\n")
            for key, entries in lists.items()
            for entry in entries
        ]
        return "\n".join(filter(None, parts))
    except TypeError:
        raise Refusal('an experiment file cannot hold null; use "" or leave the key out') from None


def download(experiment: Experiment) -> str:
    """Writes a file that defines the same experiment even on a fresh installation."""
    tables = tables_of(experiment.definition)
    for name, control in experiment.variants(experiment.control).items():
        feature = tables["features"][name]
        variants = feature["variants"]
        # TOML writes plain values before tables, so the control may no longer come first. It must
        # then be named.
        if min(variants, key=lambda key: isinstance(variants[key], dict)) != control.name:
            feature["control"] = control.name
    return STAMP.format(experiment.version) + as_toml(tables)


def downloaded_version(data: bytes) -> int | None:
    found = re.search(rb"# Downloaded from version ([0-9]{1,9})\.", data)
    return int(found[1]) if found else None
