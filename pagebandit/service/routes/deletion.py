"""Deleting an experiment."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.operations import Done, done
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import deletion, experiments
from pagebandit.store.experiments.deletion import Removal


class DeleteCall(Struct, frozen=True, forbid_unknown_fields=True):
    confirm: Annotated[str, Meta(description="The experiment's name again.")] = ""
    dry_run: Annotated[bool, Meta(description="Only say what would be removed.")] = False


read_call = body_reader(DeleteCall)


async def plan_for(service: Service, caller: Caller, name: str) -> Removal:
    """An editor may delete a draft, but results can be deleted only by an admin."""
    entry = await experiments.named(service.database, name)
    if entry.started:
        caller.check_experiment(Access.SITE_ADMIN, entry.experiment.definition)
    return await deletion.plan(service.database, name)


@route("POST", "/v1/experiments/<name>/delete", Access.EDITOR, body=DeleteCall, answer=Done)
async def delete(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Removes an experiment and all of its data for good. Once started, it takes an admin."""
    call, removal = read_call(request), await plan_for(service, caller, name)
    if call.dry_run:
        return Done(f"would delete {removal.text}")
    if call.confirm.strip() != name:
        raise Refusal(f"must be the experiment's name, to delete {removal.text}", "confirm")
    return await done(service, await deletion.delete(service.database, removal))
