"""Reviewing and saving the form, on top of whatever others have saved since it was opened."""

import time
from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.editing.merge import Tables, merge
from pagebandit.model.experiment.definition import MOST_BYTES, convert_definition
from pagebandit.model.experiment.download import tables_of
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.revision import revise
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth import editing
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.editing.form import Form, form_of
from pagebandit.service.dashboard.editing.mistakes import Mistake, Mistakes
from pagebandit.service.dashboard.editing.reading import read_form
from pagebandit.service.dashboard.editing.suggestions import values_seen
from pagebandit.service.dashboard.rendering import HOME
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import experiments

Version = Annotated[int, Meta(ge=0, lt=2**31)]


class SaveCall(Struct, frozen=True, forbid_unknown_fields=True):
    form: Form
    opened: Version  # the version that the form was filled from; 0 for a new experiment
    reviewed: Version | None = None  # that of the review which was confirmed; None asks for one


class Review(Struct, frozen=True):
    name: str = ""
    version: int = 0  # the one that the changes are made to
    changes: list[str] = []
    conflicts: list[str] = []  # the keys in which another's edit would be replaced
    warnings: list[str] = []
    mistakes: list[Mistake] = []
    saved: bool = False


read_call = body_reader(SaveCall)


@route(
    "POST", HOME + "/save", Access.EDITOR, scoped=True, listed=False, largest_body=4 * MOST_BYTES
)
async def save_form(service: Service, request: Request, caller: Caller) -> Review:
    call, mistakes = read_call(request), Mistakes(time.time())
    try:
        return await (_edit if call.opened else _create)(service, caller, call, mistakes)
    except Refusal as refusal:
        if refusal.status == 404 or refusal.field == "version":
            raise
        return Review(mistakes=[mistakes.placed(refusal)])


async def _create(service: Service, caller: Caller, call: SaveCall, mistakes: Mistakes) -> Review:
    caller.check_site(Access.EDITOR, site := str(call.form.settings.get("site")))
    typed = read_form(call.form, (), await values_seen(service, site, ""), mistakes)
    if mistakes.found:
        return Review(mistakes=mistakes.found)
    definition = convert_definition(merge({}, typed, {}, {})[0])
    for entry in await experiments.read(service.database, names=[definition.name], sites=[site]):
        if entry.state == "draft" and revise(entry.experiment, definition, 0) is entry.experiment:
            return Review(definition.name, saved=True)  # the answer to an earlier Save was lost
    confirmed = call.reviewed is not None
    applied = await editing.save(service.database, caller, definition, 0, not confirmed, draft=True)
    return Review(definition.name, 0, applied.changes, saved=confirmed)


async def _edit(service: Service, caller: Caller, call: SaveCall, mistakes: Mistakes) -> Review:
    entry = await experiments.named(service.database, str(call.form.settings.get("name")))
    current, name = entry.experiment, entry.experiment.name
    caller.check_experiment(Access.EDITOR, current.definition)
    opened = (await experiments.versions(service.database, entry.id, [call.opened])).get(
        call.opened
    )
    if not opened:
        raise Refusal(f"{name} has no version {call.opened}; open it again", "version", 409)
    seen = await values_seen(service, current.definition.site, name)
    tables, conflicts, touched = edited(call.form, opened, current, seen, mistakes)
    if mistakes.found:
        return Review(mistakes=mistakes.found)
    confirmed = call.reviewed == current.version or (call.reviewed is not None and not conflicts)
    applied = await editing.save(
        service.database, caller, convert_definition(tables), current.version, not confirmed
    )
    # An edit that changes nothing any more was stored by an earlier Save, whose answer was lost.
    saved = confirmed if applied.changes else touched and current.version > call.opened
    return Review(name, current.version, applied.changes, conflicts, applied.warnings, saved=saved)


def edited(
    form: Form,
    opened: Experiment,
    current: Experiment,
    seen: dict[str, list[str]],
    mistakes: Mistakes,
) -> tuple[Tables, list[str], bool]:
    """The current tables with the form's edit, the conflicts, and whether it was touched at all."""
    stored, inherited = opened.definition.features, Mistakes(mistakes.now)
    shown = read_form(form_of(opened), stored, seen, inherited)
    typed = read_form(form, stored, seen, mistakes)
    # A mistake that the untouched form has too, such as a past end date, is not this edit's.
    excused = {(mistake.key, mistake.message) for mistake in inherited.found}
    mistakes.found = [m for m in mistakes.found if (m.key, m.message) not in excused]
    was, now = tables_of(opened.definition), tables_of(current.definition)
    return *merge(shown, typed, was, now), typed != shown
