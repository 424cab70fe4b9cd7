"""Edits that are made without a file, and the check that keeps a stale file from undoing them."""

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.download import as_toml, downloaded_version, tables_of
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Applied
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection

SQL = queries.load(__name__)


async def save(
    connection: Connection, definition: Definition, author: str, version: int, *, draft: bool
) -> Applied:
    """`version` is the one that was edited, or 0 for a new experiment."""
    # TOML has no null, so this refuses a definition that could not be downloaded as a file.
    as_toml(tables_of(definition))
    if not version and await experiments.read(connection, names=[definition.name]):
        raise Refusal(f"there is already an experiment named {definition.name!r}", "name", 409)
    applied = await experiments.apply(connection, definition, author, version, draft=draft)
    if applied.changes:
        await connection.execute(SQL["mark"], definition.name)
    return applied


async def check_file(connection: Connection, definition: Definition, data: bytes) -> None:
    """Refuses a file that would undo an edit made in the dashboard or through the API."""
    name = definition.name
    if not await experiments.read(connection, names=[name]):
        return
    entry = await experiments.locked(connection, name)
    current = entry.experiment
    if definition == current.definition or downloaded_version(data) == current.version:
        return
    if await connection.fetchval(SQL["without_file"], entry.id, current.version):
        raise Refusal(
            f"{name} was last edited in the dashboard or through the API, and this file would "
            f"undo that; get version {current.version} with `pagebandit download {name}`, or "
            "apply with --overwrite",
            "version",
            409,
        )
