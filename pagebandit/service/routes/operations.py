"""Operating an experiment: all that `store/experiments/operations.py` can do."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.service.auth.access import Access, Caller, bearer_key
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import edits, experiments, operations
from pagebandit.store.experiments.experiments import Change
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


class Done(Struct, frozen=True):
    change: str


read_ship, read_rollback = body_reader(ShipCall), body_reader(RollbackCall)
read_clone = body_reader(CloneCall)


def author(request: Request) -> str:
    """For the history. An admin without a bearer token has a session."""
    return edits.ADMIN_API if bearer_key(request) else edits.DASHBOARD


async def done(service: Service, change: str) -> Done:
    await service.catalog.refresh()  # this worker at once; the others within a second
    return Done(change)


@route("POST", "/v1/experiments/<name>/pause", Access.ADMIN, answer=Done)
async def pause(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Shows everyone the control page, uncounted."""
    return await done(
        service, await operations.halt(service.database, name, "paused", author(request))
    )


@route("POST", "/v1/experiments/<name>/archive", Access.ADMIN, answer=Done)
async def archive(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Pauses it and puts it away. Its results are kept."""
    return await done(
        service, await operations.halt(service.database, name, "archived", author(request))
    )


@route("POST", "/v1/experiments/<name>/resume", Access.ADMIN, answer=Done)
async def resume(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Undoes a pause, a shipped page, archiving or a rollback."""
    return await done(service, await operations.resume(service.database, name, author(request)))


@route("POST", "/v1/experiments/<name>/ship", Access.ADMIN, body=ShipCall, answer=Done)
async def ship(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Shows everyone this page, uncounted. Features that are left out show their control."""
    call = read_ship(request)
    change = await operations.ship(
        service.database, name, call.variants, author(request), call.version
    )
    return await done(service, change)


@route("POST", "/v1/experiments/<name>/rollback", Access.ADMIN, body=RollbackCall, answer=Done)
async def rollback(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Serves an earlier policy until `resume`."""
    version = read_rollback(request).policy
    return await done(
        service, await operations.roll_back(service.database, name, version, author(request))
    )


@route("POST", "/v1/experiments/<name>/clone", Access.ADMIN, body=CloneCall, answer=Done)
async def clone(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """Makes a new experiment with this definition; with `learned`, it starts from this one."""
    call = read_clone(request)
    change = await operations.clone(
        service.database, name, call.name, call.learned, author(request)
    )
    return await done(service, change)


@route("GET", "/v1/experiments/<name>/policies", Access.ADMIN, answer=list[Kept])
async def kept_policies(
    service: Service, request: Request, caller: Caller, name: str
) -> list[Kept]:
    """The policies that can be rolled back to, latest first."""
    return await policies.kept(service.database, (await service.catalog.named(name)).id)


@route("GET", "/v1/experiments/<name>/history", Access.ADMIN, answer=list[Change])
async def history(service: Service, request: Request, caller: Caller, name: str) -> list[Change]:
    """The last 200 changes, latest first."""
    return await experiments.history(service.database, (await service.catalog.named(name)).id)
