"""Finds out who is calling, and turns away those whom a route does not admit."""

from collections.abc import Mapping
from hmac import compare_digest

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import WANTED, Access, Caller, bearer_key, postback_key
from pagebandit.service.auth.keyring import Keyring
from pagebandit.service.auth.rate_limit import RateLimit
from pagebandit.service.auth.sessions import Sessions
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.http.addresses import Proxies, network_of
from pagebandit.service.settings import Settings
from pagebandit.store.postgres.database import Database

# These are looked up once, because reading an enum's member from its class is slow enough to show
# in a decision's time.
_OPEN, _KEYLESS, _POSTBACK, _NO_KEY = Access.OPEN, Access.KEYLESS, Access.POSTBACK, Caller.KEYLESS
_TRAFFIC = frozenset({Access.KEYLESS, Access.POSTBACK, Access.SERVER})
_WITH_TOKEN = Caller("admin API", frozenset(Access))


class Gate:
    def __init__(self, settings: Settings, database: Database, catalog: Catalog) -> None:
        self._admin_token, self._catalog = settings.admin_token.encode(), catalog
        self._limit = RateLimit(settings.rate_limit) if settings.rate_limit else None
        self.sessions = Sessions(settings, database)
        self.proxies = Proxies(settings.trusted_proxies)
        self.keyring = Keyring()

    async def identify(self, request: Request, access: Access) -> Caller:
        """The caller, by their key or their session. Where `access` needs one, it must be valid."""
        if access is _OPEN:
            return _NO_KEY
        if access is _KEYLESS and "authorization" not in request.headers:
            key = None
        else:
            key = postback_key(request) if access is _POSTBACK else bearer_key(request)
            # OpenFeature's providers may send the key in this header instead.
            if key is None and access is Access.SERVER:
                key = request.headers.get("x-api-key")
            if key and (caller := self._holder(key)):
                return caller
            may_have_session = key is None and access not in (_KEYLESS, _POSTBACK)
            if may_have_session and (caller := await self.sessions.caller(request)):
                return caller
        if self._limit and not self._limit.allows(network_of(self.proxies.client(request))):
            raise Refusal("too many requests from this address; slow down or use a key", None, 429)
        if key is None and access is _KEYLESS:
            return _NO_KEY
        problem = WANTED[access] if key is None else "this key is not known, or was revoked"
        raise Refusal(problem, "key" if access is _POSTBACK else "Authorization", 401)

    def _holder(self, key: str) -> Caller | None:
        if compare_digest(key.encode(errors="replace"), self._admin_token):
            return _WITH_TOKEN
        known = self.keyring.find(key)
        return Caller.with_key(known) if known else None

    async def authorize(
        self, caller: Caller, access: Access, scoped: bool, parameters: Mapping[str, str]
    ) -> None:
        """Refuses a caller who lacks the right, or lacks it on the site that the path is about.

        A path is about a site if it has the parameter `name`, for an experiment, or `site`. Any
        other route is closed to a caller of only some sites, unless it is declared as `scoped`.
        """
        if access not in caller.rights:
            raise caller.too_weak(access)
        if caller.sites is None or scoped:
            return
        if "name" in parameters:
            if access not in _TRAFFIC:  # the name may have passed to another site a moment ago
                await self._catalog.refresh()
            live = await self._catalog.named(parameters["name"])
            caller.check_experiment(access, live.experiment.definition)
        elif "site" in parameters:
            caller.check_site(access, parameters["site"])
        else:
            raise Refusal("this concerns every site, and you have only some", "Authorization", 403)
