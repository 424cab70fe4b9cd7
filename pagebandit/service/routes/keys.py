"""Making, listing and revoking keys."""

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.access import keys
from pagebandit.store.access.keys import Issued, Key, NewKey

read_new = body_reader(NewKey)


async def keys_of(service: Service, caller: Caller) -> list[Key]:
    """Those that the caller manages. A key for every site is the installation's admin's."""
    return [
        key
        for key in await keys.listed(service.database)
        if caller.may(Access.SITE_ADMIN if key.site else Access.ADMIN, key.site)
    ]


@route("GET", "/v1/keys", Access.SITE_ADMIN, scoped=True, answer=list[Key])
async def list_keys(service: Service, request: Request, caller: Caller) -> list[Key]:
    """Every key that was ever made for the caller's sites, without its secret."""
    return await keys_of(service, caller)


@route("POST", "/v1/keys", Access.SITE_ADMIN, scoped=True, body=NewKey, answer=Issued)
async def create_key(service: Service, request: Request, caller: Caller) -> Issued:
    """Makes a key. This answer is the only place where it is shown."""
    new = read_new(request)
    if new.site is not None:
        caller.check_site(Access.SITE_ADMIN, new.site)
    elif not caller.may(Access.ADMIN):
        problem = "is required: only the installation's admin can make a key for every site"
        raise Refusal(problem, "site", 403)
    return await keys.create(service.database, new)


@route("POST", "/v1/keys/<id>/revoke", Access.SITE_ADMIN, scoped=True, answer=Key)
async def revoke_key(service: Service, request: Request, caller: Caller, id: str) -> Key:
    """Ends a key for good."""
    for key in await keys_of(service, caller):
        if str(key.id) == id:
            return await keys.revoke(service.database, key.id)
    raise keys.unknown()
