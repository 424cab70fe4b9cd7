"""What an editor can do to an experiment. None of it touches what has been learned."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from pagebandit.model.editing.shipping import check_as_seen, check_shippable
from pagebandit.model.experiment.definition import check_experiment_name
from pagebandit.model.formatting import count_text
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import policies
from pagebandit.store.postgres.database import Database


async def start(database: Database, name: str, author: str) -> str:
    """Lets visitors into a draft: at once, or from the moment that its file calls `starts`."""
    async with database.transaction() as connection:
        entry, now = await experiments.locked(connection, name), await experiments.now(connection)
        experiment, starts = entry.experiment, entry.experiment.definition.starts
        if entry.state_at(now) == "scheduled":
            raise Refusal(f"{name} starts at {starts}; remove this to begin now", "starts", 409)
        if entry.started:
            raise Refusal(f"{name} is {entry.state_at(now)}; only a draft can start", None, 409)
        if now >= experiment.ends:
            raise Refusal("this date has passed; move or remove it to start", "ends", 409)
        if experiment.definition.exploration.over and experiment.scheduled < now:
            # The days that it spent as a draft must not use up its exploration schedule.
            await experiments.amend(connection, replace(experiment, scheduled=now))
        said = f"scheduled to start at {starts}" if now < experiment.begins else "started"
        await experiments.set_state(connection, entry.id, "running")
        await experiments.note(connection, entry.id, author, [said])
    return said


def _check_started(entry: Entry) -> None:
    if not entry.started:
        raise Refusal(f"{entry.experiment.name} is a draft; start it first", None, 409)


async def halt(
    database: Database, name: str, state: Literal["paused", "archived"], author: str, why: str = ""
) -> str:
    """Everyone gets the control page, and is not counted."""
    said = f"{state}{why and ': '}{why}"
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        if state == "paused":
            _check_started(entry)
        await experiments.set_state(connection, entry.id, state)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def resume(database: Database, name: str, author: str) -> str:
    """Undoes a pause, a shipped page, archiving or a rollback."""
    said = "resumed, with the latest policy"
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        if entry.state == "archived" and not entry.started:
            await experiments.set_state(connection, entry.id, "draft")
            await experiments.note(connection, entry.id, author, [said := "restored as a draft"])
            return said
        _check_started(entry)
        if await experiments.now(connection) >= entry.experiment.ends:
            raise Refusal("this date has passed; move or remove it to resume", "ends", 409)
        await experiments.set_state(connection, entry.id, "running")
        await policies.unpin(connection, entry.id)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def ship(
    database: Database, name: str, variants: Mapping[str, str], author: str, version: int = 0
) -> str:
    """Everyone gets this page. Features that are left out show their control.

    `version`, if given, is the one in which the person read the variants.
    """
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        _check_started(entry)
        page = entry.experiment.page(variants, "variants").tobytes()
        for seen in (await experiments.versions(connection, entry.id, [version])).values():
            check_as_seen(seen, entry.experiment, page)
        check_shippable(entry.experiment, page, await experiments.now(connection))
        shown = entry.experiment.variants(page)
        said = "shipped " + ", ".join(f"{feature}={v.name}" for feature, v in shown.items())
        await experiments.set_state(connection, entry.id, "shipped", page)
        await experiments.note(connection, entry.id, author, [said])
    return said


async def roll_back(database: Database, name: str, version: int, author: str) -> str:
    """Serves an earlier policy until `resume`. The trainer goes on learning meanwhile."""
    async with database.transaction() as connection:
        entry = await experiments.locked(connection, name)
        kept = {policy.version: policy for policy in await policies.kept(connection, entry.id)}
        if version not in kept or not await policies.pin(connection, entry.id, version):
            raise Refusal(
                f"policy {version} is not kept; `policies` lists those that are", "policy"
            )
        served = next((policy for policy in kept.values() if policy.served), kept[max(kept)])
        said = f"rolled back from {_policy_text(served)} to {_policy_text(kept[version])}"
        await experiments.set_state(connection, entry.id, entry.state, entry.shipped)
        await experiments.note(connection, entry.id, author, [said])
    return said


def _policy_text(policy: policies.Kept) -> str:
    return f"policy {policy.version} (learned from {count_text(policy.trained, 'visit')})"


async def clone(
    database: Database, name: str, new_name: str, learned: bool, author: str, draft: bool = False
) -> str:
    """A new experiment with the same definition, which may start from what this one `learned`."""
    check_experiment_name(new_name, "name")
    if await experiments.read(database, names=[new_name]):
        raise Refusal(f"there is already an experiment named {new_name!r}", "name", 409)
    original = await experiments.named(database, name)
    source = original.experiment
    features = {
        key: replace(section, control=source.variants(source.control)[key].name)
        for key, section in source.definition.features.items()
    }
    definition = replace(
        source.definition,
        name=new_name,
        features=features,
        starts=None,
        ends=None,
        start_from=[name] * learned,
    )
    async with database.transaction() as connection:
        await experiments.apply(connection, definition, author, expected_version=0, draft=draft)
        copy = await experiments.named(connection, new_name)
        kept = "starting from what it had learned" if learned else "to be learned afresh"
        said = [f"cloned from version {source.version} of {name}, {kept}"]
        if source.definition.starts:
            said.append(f"leave out its start date, {source.definition.starts}")
        if source.definition.ends:
            said.append(f"leave out its end date, {source.definition.ends}")
        await experiments.note(connection, copy.id, author, said)
        await experiments.note(connection, original.id, author, [f"cloned as {new_name}"])
    return f"cloned as {new_name}"
