"""Reading, creating, editing and previewing an experiment without a file."""

import time
from typing import Annotated, Any

from msgspec import Meta, Struct
from sanic import HTTPResponse, Request

from pagebandit.model.experiment.definition import MOST_BYTES, convert_definition, parse_definition
from pagebandit.model.experiment.download import download, tables_of
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth import editing
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide.preview import Preview, PreviewCall, preview
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Applied, State

PATH = "/v1/experiments/<name>"


class Stored(Struct, frozen=True):
    version: int
    state: State
    definition: dict[str, Any]


class EditCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    definition: Annotated[dict[str, Any] | str, Meta(description="A file's tables, or its text.")]
    version: Annotated[int, Meta(ge=0, description="The one that was edited; 0 creates.")] = 0
    dry_run: Annotated[bool, Meta(description="Only say what would change.")] = False
    draft: Annotated[bool, Meta(description="A new one counts nothing until `start`.")] = False


read_edit, read_preview = body_reader(EditCall), body_reader(PreviewCall)


@route("GET", PATH, Access.VIEWER, answer=Stored)
async def stored_definition(
    service: Service, request: Request, caller: Caller, name: str
) -> Stored:
    """The current definition, and the version to name when editing it."""
    entry = await experiments.named(service.database, name)
    experiment = entry.experiment
    return Stored(experiment.version, entry.state_at(time.time()), tables_of(experiment.definition))


@route(
    "PUT",
    PATH,
    Access.EDITOR,
    scoped=True,
    body=EditCall,
    answer=Applied,
    largest_body=2 * MOST_BYTES,
)
async def edit(service: Service, request: Request, caller: Caller, name: str) -> Applied:
    """Creates or edits an experiment as `apply` does. 409 if `version` is not the current one."""
    call = read_edit(request)
    if isinstance(call.definition, str):
        definition = parse_definition(call.definition.encode())
    else:
        definition = convert_definition({"name": name} | call.definition)
    if definition.name != name:
        raise Refusal("must be the name in the URL; to rename an experiment, clone it", "name")
    applied = await editing.save(
        service.database, caller, definition, call.version, call.dry_run, draft=call.draft
    )
    await service.catalog.refresh()
    return applied


@route("GET", PATH + "/file", Access.VIEWER)
async def experiment_file(
    service: Service, request: Request, caller: Caller, name: str
) -> HTTPResponse:
    """The current definition as an experiment file."""
    experiment = (await experiments.named(service.database, name)).experiment
    return HTTPResponse(
        download(experiment),
        content_type="application/toml; charset=utf-8",
        headers={"content-disposition": f'attachment; filename="{experiment.name}.toml"'},
    )


@route("POST", PATH + "/preview", Access.VIEWER, body=PreviewCall, answer=Preview)
async def preview_visitor(service: Service, request: Request, caller: Caller, name: str) -> Preview:
    """The page that a visitor would most likely get. Nothing is stored or counted."""
    call, catalog = read_preview(request), service.catalog
    live = await catalog.named(name)
    return await preview(service.database, live, catalog.secret, call, time.time())
