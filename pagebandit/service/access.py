"""Who may do what."""

from enum import Enum
from hmac import compare_digest

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.addresses import Proxies, network_of
from pagebandit.service.rate_limit import RateLimit
from pagebandit.service.sessions import Sessions
from pagebandit.service.settings import Settings


class Caller(Enum):
    KEYLESS = "keyless"
    ADMIN = "admin"


class Access(Enum):
    """What a route asks of its caller. Every route declares one."""

    OPEN = "open"  # anyone, at any rate: it holds no data and costs nothing
    KEYLESS = "keyless"  # anyone, within the rate limit; a key may do more
    ADMIN = "admin"


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._admin_token = settings.admin_token.encode()
        self._limit = RateLimit(settings.rate_limit) if settings.rate_limit else None
        self.sessions = Sessions(settings)
        self.proxies = Proxies(settings.trusted_proxies)

    def admit(self, request: Request, access: Access) -> Caller:
        if access is Access.OPEN:
            return Caller.KEYLESS
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer"  # a browser may send a site's Basic login unasked
        if (
            bearer
            and key
            and compare_digest(key.strip().encode(errors="replace"), self._admin_token)
        ):
            return Caller.ADMIN
        if access is Access.ADMIN and not bearer and self.sessions.admits(request):
            return Caller.ADMIN
        if self._limit and not self._limit.allows(network_of(self.proxies.client(request))):
            raise Refusal("too many requests from this address; slow down or use a key", None, 429)
        if bearer:
            raise Refusal("this key is not known", "Authorization", 401)
        if access is not Access.KEYLESS:
            raise Refusal("send the admin token as `Bearer TOKEN`", "Authorization", 401)
        return Caller.KEYLESS
