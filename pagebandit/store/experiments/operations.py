"""What an admin can do to a running experiment. None of it touches what has been learned."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec.structs import replace

from pagebandit.model.experiment.definition import check_experiment_name
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import policies
from pagebandit.store.postgres.database import Database


async def halt(
    database: Database, name: str, state: Literal["paused", "archived"], author: str, why: str = ""
) -> str:
    """Everyone gets the control page, and is not counted."""
    said = f"{state}{why and ': '}{why}"
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        await experiments.set_state(connection, entry.id, state)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def resume(database: Database, name: str, author: str) -> str:
    """Undoes a pause, a shipped page, archiving or a rollback."""
    said = "resumed, with the latest policy"
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        if await experiments.now(connection) >= entry.experiment.ends:
            raise Refusal("this date has passed; move or remove it to resume", "ends", 409)
        await experiments.set_state(connection, entry.id, "running")
        await policies.unpin(connection, entry.id)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def ship(database: Database, name: str, variants: Mapping[str, str], author: str) -> str:
    """Everyone gets this page. Features that are left out show their control."""
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        page = entry.experiment.page(variants, "variants")
        if not Rules(entry.experiment).widest.holds(np.array([page]))[0]:
            raise Refusal("a rule forbids this page", "variants")
        shown = entry.experiment.variants(page)
        said = "shipped " + ", ".join(f"{feature}={v.name}" for feature, v in shown.items())
        await experiments.set_state(connection, entry.id, "shipped", page.tobytes())
        await experiments.note(connection, entry.id, author, [said])
    return said


async def roll_back(database: Database, name: str, version: int, author: str) -> str:
    """Serves an earlier policy until `resume`. The trainer goes on learning meanwhile."""
    said = f"rolled back to policy {version}"
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        if not 0 < version < 2**31 or not await policies.pin(connection, entry.id, version):
            raise Refusal(
                f"policy {version} is not kept; `policies` lists those that are", "policy"
            )
        await experiments.set_state(connection, entry.id, entry.state, entry.shipped)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def clone(database: Database, name: str, new_name: str, learned: bool, author: str) -> str:
    """A new experiment with the same definition, which may start from what this one `learned`."""
    check_experiment_name(new_name, "name")
    if await experiments.read(database, names=[new_name]):
        raise Refusal(f"there is already an experiment named {new_name!r}", "name", 409)
    source = (await experiments.named(database, name)).experiment
    features = {
        key: replace(section, control=source.variants(source.control)[key].name)
        for key, section in source.definition.features.items()
    }
    definition = replace(
        source.definition, name=new_name, features=features, ends=None, start_from=[name] * learned
    )
    async with database.transaction() as connection:
        await experiments.apply(connection, definition, author, expected_version=0)
    return f"cloned as {new_name}"
