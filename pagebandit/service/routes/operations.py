"""Operating an experiment: all that `store/experiments/operations.py` can do."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.service.auth import editing
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import experiments, operations
from pagebandit.store.experiments.experiments import HistoryEntry
from pagebandit.store.learning import policies
from pagebandit.store.learning.policies import Kept


class ShipCall(Struct, frozen=True, forbid_unknown_fields=True):
    variants: dict[str, str]
    version: Annotated[
        int, Meta(ge=0, lt=2**31, description="409 if a variant has changed since this version.")
    ] = 0


class RollbackCall(Struct, frozen=True, forbid_unknown_fields=True):
    policy: int


class CloneCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    learned: bool = False
    draft: Annotated[bool, Meta(description="The copy counts nothing until `start`.")] = False


class Done(Struct, frozen=True):
    change: str


read_ship, read_rollback = body_reader(ShipCall), body_reader(RollbackCall)
read_clone = body_reader(CloneCall)


async def done(service: Service, change: str) -> Done:
    # This worker serves the change at once. The others find it by polling, within a second.
    await service.catalog.refresh()
    return Done(change)


@route("POST", "/v1/experiments/<name>/start", Access.EDITOR, answer=Done)
async def start(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Lets visitors into a draft: at once, or at its `starts`."""
    return await done(service, await operations.start(service.database, name, caller.author))


@route("POST", "/v1/experiments/<name>/pause", Access.EDITOR, answer=Done)
async def pause(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Shows everyone the control page, uncounted."""
    return await done(
        service, await operations.halt(service.database, name, "paused", caller.author)
    )


@route("POST", "/v1/experiments/<name>/archive", Access.EDITOR, answer=Done)
async def archive(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Pauses it and puts it away. Its results are kept."""
    return await done(
        service, await operations.halt(service.database, name, "archived", caller.author)
    )


@route("POST", "/v1/experiments/<name>/resume", Access.EDITOR, answer=Done)
async def resume(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Undoes a pause, a shipped page, archiving or a rollback."""
    return await done(service, await operations.resume(service.database, name, caller.author))


@route("POST", "/v1/experiments/<name>/ship", Access.EDITOR, body=ShipCall, answer=Done)
async def ship(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Shows everyone this page, uncounted. Features that are left out show their control."""
    call = read_ship(request)
    change = await operations.ship(
        service.database, name, call.variants, caller.author, call.version
    )
    return await done(service, change)


@route("POST", "/v1/experiments/<name>/rollback", Access.EDITOR, body=RollbackCall, answer=Done)
async def rollback(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Serves an earlier policy until `resume`."""
    version = read_rollback(request).policy
    return await done(
        service, await operations.roll_back(service.database, name, version, caller.author)
    )


@route("POST", "/v1/experiments/<name>/clone", Access.EDITOR, body=CloneCall, answer=Done)
async def clone(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Makes a new experiment with this definition; with `learned`, it starts from this one."""
    call, original = read_clone(request), await experiments.named(service.database, name)
    editing.check_save(caller, None, original.experiment.definition)
    change = await operations.clone(
        service.database, name, call.name, call.learned, caller.author, call.draft
    )
    return await done(service, change)


@route("GET", "/v1/experiments/<name>/policies", Access.VIEWER, answer=list[Kept])
async def kept_policies(
    service: Service, request: Request, caller: Caller, name: str
) -> list[Kept]:
    """The policies that can be rolled back to, latest first."""
    return await policies.kept(service.database, (await service.catalog.named(name)).id)


@route("GET", "/v1/experiments/<name>/history", Access.VIEWER, answer=list[HistoryEntry])
async def history(
    service: Service, request: Request, caller: Caller, name: str
) -> list[HistoryEntry]:
    """The last 200 changes, latest first."""
    return await experiments.history(service.database, (await service.catalog.named(name)).id)
