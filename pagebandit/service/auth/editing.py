"""Saving an experiment on a caller's behalf, as far as their role allows."""

from typing import Any

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.scripts import scripted
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.store.experiments import edits, experiments
from pagebandit.store.experiments.experiments import Applied
from pagebandit.store.postgres.database import Database


async def save(
    database: Database,
    caller: Caller,
    definition: Definition,
    version: int,
    dry_run: bool,
    *,
    draft: bool = False,
) -> Applied:
    """`version` is the one that was edited, or 0 for a new experiment."""
    async with database.transaction(dry_run=dry_run) as connection:
        old = None
        if version:
            old = (await experiments.locked(connection, definition.name)).experiment.definition
        check_save(caller, old, definition)
        return await edits.save(connection, definition, caller.author, version, draft=draft)


def check_save(caller: Caller, old: Definition | None, new: Definition) -> None:
    """Refuses a change that the caller may not make. `old` is None for a new experiment."""
    if old:
        caller.check_experiment(Access.EDITOR, old)
    caller.check_site(Access.EDITOR, new.site)
    if caller.may(Access.SITE_ADMIN, new.site):
        return
    approved = _scripts(old) if old else {}
    for where, script in _scripts(new).items():
        if approved.get(where) != script:
            raise Refusal("could run script on the site, so only an admin can save it", where, 403)


def _scripts(definition: Definition) -> dict[str, tuple[str | None, Any]]:
    """The selector and the value of each variant that could run script, by its key in the file."""
    features = definition.features
    return {
        f"features.{name}.variants.{variant}": (
            features[name].selector,
            features[name].variants[variant],
        )
        for name, variant in scripted(definition)
    }
