"""Server and postback keys."""

from sanic import Request

from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.access import keys
from pagebandit.store.access.keys import Issued, Key, NewKey

read_new = body_reader(NewKey)


@route("GET", "/v1/keys", Access.ADMIN, answer=list[Key])
async def list_keys(service: Service, request: Request, caller: Caller) -> list[Key]:
    """Every key that was ever made, without its secret."""
    return await keys.listed(service.database)


@route("POST", "/v1/keys", Access.ADMIN, body=NewKey, answer=Issued)
async def create_key(service: Service, request: Request, caller: Caller) -> Issued:
    """Makes a key. This answer is the only place where it is shown."""
    return await keys.create(service.database, read_new(request))


@route("POST", "/v1/keys/<id>/revoke", Access.ADMIN, answer=Key)
async def revoke_key(service: Service, request: Request, caller: Caller, id: str) -> Key:
    """Ends a key for good."""
    return await keys.revoke(service.database, int(id) if id.isdecimal() and len(id) < 10 else 0)
