"""The form that creates and edits an experiment."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.experiment.definition import EXPERIMENT_NAME, MOST_BYTES, convert_definition
from pagebandit.model.experiment.exploration import Exploration
from pagebandit.model.experiment.groups import STRATEGIES
from pagebandit.model.web.automatic import AUTOMATIC
from pagebandit.service.auth import editing
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard import draft
from pagebandit.service.dashboard.draft import Draft, FeatureRow, FieldRow, VariantRow
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.looks import page_of
from pagebandit.service.dashboard.rendering import HOME, View, page
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Applied

NEW_FEATURE = FeatureRow(variants=[VariantRow("original", "original", "", True), VariantRow()])
CHOICES: dict[str, Any] = {
    "blank": draft,
    "new_feature": NEW_FEATURE,
    "automatic": AUTOMATIC,
    "strategies": STRATEGIES,
    "exploration": Exploration(),
}


class SaveCall(Struct, frozen=True, forbid_unknown_fields=True):
    draft: Draft
    version: Annotated[int, Meta(ge=0)]
    dry_run: bool


read_call = body_reader(SaveCall)


@page("/new", Access.EDITOR, scoped=True)
async def new_page(service: Service, request: Request) -> View:
    start = Draft(features=[NEW_FEATURE], context=[FieldRow("device"), FieldRow("utm_source")])
    return View("edit", CHOICES | {"draft": start, "version": 0, "site": ""})


@page(EXPERIMENT + "/edit", Access.EDITOR)
async def edit_page(service: Service, request: Request, name: str) -> View:
    live = await current(service, name)
    experiment = live.experiment
    form, site = draft.draft_of(experiment), page_of(experiment.definition)
    return view_of(
        service, live, "edit", draft=form, version=experiment.version, site=site, **CHOICES
    )


@route(
    "POST", HOME + "/save", Access.EDITOR, scoped=True, listed=False, largest_body=2 * MOST_BYTES
)
async def save_draft(service: Service, request: Request, caller: Caller) -> Applied:
    call, old = read_call(request), None
    if call.version and EXPERIMENT_NAME.fullmatch(name := str(call.draft.settings.get("name"))):
        old = (await experiments.named(service.database, name)).experiment
        caller.check_experiment(Access.EDITOR, old.definition)
    definition = convert_definition(draft.tables_from(call.draft, old))
    return await editing.save(service.database, caller, definition, call.version, call.dry_run)
