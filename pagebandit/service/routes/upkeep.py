"""Erasing a visitor, and leaving visits out."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.ids import LONGEST_VISITOR
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events import forgetting
from pagebandit.service.routes.operations import Done
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.learning import retraining


class ForgetCall(Struct, frozen=True, forbid_unknown_fields=True):
    visitor: Annotated[str, Meta(max_length=LONGEST_VISITOR)] | int


class ExcludeCall(Struct, frozen=True, forbid_unknown_fields=True):
    source: int | None = None
    since: str | None = msgspec.field(default=None, name="from")
    until: str | None = None


class IncludeCall(Struct, frozen=True, forbid_unknown_fields=True):
    exclusion: int


read_forget, read_exclude = body_reader(ForgetCall), body_reader(ExcludeCall)
read_include = body_reader(IncludeCall)


@route("POST", "/v1/sites/<site>/forget", Access.SITE_ADMIN, body=ForgetCall, answer=Done)
@route("POST", "/v1/forget", Access.ADMIN, body=ForgetCall, answer=Done)
async def forget(
    service: Service, request: Request, caller: Caller, site: str | None = None
) -> Done:
    """Removes a visitor from the database, the learners' buffers and the spool."""
    visitor, data_dir = str(read_forget(request).visitor), Path(service.settings.data_dir)
    return Done(await forgetting.forget(service.database, data_dir, visitor, site))


@route("POST", "/v1/experiments/<name>/exclude", Access.EDITOR, body=ExcludeCall, answer=Done)
async def exclude(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Leaves a source or a period out of the counts and the model, and retrains."""
    what = msgspec.structs.asdict(read_exclude(request))
    return Done(await retraining.exclude(service.database, name, **what, author=caller.author))


@route("POST", "/v1/experiments/<name>/include", Access.EDITOR, body=IncludeCall, answer=Done)
async def include(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Takes an exclusion back, and retrains."""
    number = read_include(request).exclusion
    return Done(await retraining.include(service.database, name, number, caller.author))


@route("POST", "/v1/experiments/<name>/retrain", Access.EDITOR, answer=Done)
async def retrain(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Counts and learns again from the stored visits."""
    return Done(await retraining.retrain(service.database, name, caller.author))
