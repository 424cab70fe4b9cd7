"""Who may do what."""

from enum import Enum
from hmac import compare_digest

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.keyring import Keyring
from pagebandit.service.auth.rate_limit import RateLimit
from pagebandit.service.auth.sessions import Sessions
from pagebandit.service.http.addresses import Proxies, network_of
from pagebandit.service.settings import Settings


class Caller(Enum):
    KEYLESS = "keyless"
    POSTBACK = "postback"
    SERVER = "server"
    ADMIN = "admin"


class Access(Enum):
    """What a route asks of its caller. Every route declares one."""

    OPEN = "open"  # anyone, at any rate: it costs next to nothing, or checks a signature itself
    KEYLESS = "keyless"  # anyone, within the rate limit; a key may do more
    POSTBACK = "postback"  # any key, which may be a parameter
    SERVER = "server"
    ADMIN = "admin"


# Reading a member from its class takes long enough to show in a decision's time.
_OPEN, _KEYLESS, _POSTBACK, _NO_KEY = Access.OPEN, Access.KEYLESS, Access.POSTBACK, Caller.KEYLESS
WANTED = {
    Access.KEYLESS: "send a server key as `Bearer KEY`, or no key",
    Access.POSTBACK: "add a postback key to the URL, as `key=KEY`",
    Access.SERVER: "send a server key as `Bearer KEY`",
    Access.ADMIN: "send the admin token as `Bearer TOKEN`",
}


def bearer_key(request: Request) -> str | None:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None  # a site's Basic login is no key


def postback_key(request: Request) -> str | None:
    key: str | None = request.args.get("key") or request.form.get("key")  # type: ignore[union-attr]
    return key or bearer_key(request)


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._admin_token = settings.admin_token.encode()
        self._limit = RateLimit(settings.rate_limit) if settings.rate_limit else None
        self.sessions = Sessions(settings)
        self.proxies = Proxies(settings.trusted_proxies)
        self.keyring = Keyring()

    def admit(self, request: Request, access: Access) -> Caller:
        if access is _OPEN:
            return _NO_KEY
        if access is _KEYLESS and "authorization" not in request.headers:
            key = None
        else:
            key = postback_key(request) if access is _POSTBACK else bearer_key(request)
            if key and (caller := self._holder(key, access)):
                return caller
            signs_in = key is None and access in (Access.SERVER, Access.ADMIN)
            if signs_in and self.sessions.admits(request):
                return Caller.ADMIN
        if self._limit and not self._limit.allows(network_of(self.proxies.client(request))):
            raise Refusal("too many requests from this address; slow down or use a key", None, 429)
        if key is None and access is _KEYLESS:
            return _NO_KEY
        problem = WANTED[access] if key is None else "this key is not known, or was revoked"
        raise Refusal(problem, "key" if access is _POSTBACK else "Authorization", 401)

    def _holder(self, key: str, access: Access) -> Caller | None:
        if compare_digest(key.encode(errors="replace"), self._admin_token):
            return Caller.ADMIN
        if not (known := self.keyring.find(key)):
            return None
        if known.kind == "server" and access is not Access.ADMIN:
            return Caller.SERVER
        if access is _POSTBACK:
            return Caller.POSTBACK
        raise Refusal(f"a {known.kind} key cannot do this; {WANTED[access]}", "Authorization", 403)
