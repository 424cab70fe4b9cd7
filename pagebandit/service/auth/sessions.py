"""The dashboard's session cookie, and the links that lead to one.

A person's session is a random token that is looked up in Postgres. The session of whoever holds
the admin token is an expiry time that is signed with that token, so a new token ends it.
"""

import hmac
import time
from urllib.parse import urlencode, urlsplit

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import MINUTE
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.settings import Settings
from pagebandit.store.access import sign_ins
from pagebandit.store.access.sign_ins import SESSION_SECONDS
from pagebandit.store.postgres.database import Database

COOKIE = "pagebandit_session"
TICKET_SECONDS = 15 * MINUTE
_ADMIN = Caller("dashboard", frozenset(Access))


def _signed(token: str, purpose: str, expires: int) -> str:
    signature = hmac.digest(token.encode(), f"pagebandit {purpose} {expires}".encode(), "sha256")
    return f"{expires}.{signature.hex()}"


def sign_in_link(settings: Settings, base_url: str, to: str = "/dashboard") -> str:
    """Signs in whoever opens it within `TICKET_SECONDS`. It does not reveal the token."""
    ticket = _signed(settings.admin_token, "ticket", int(time.time()) + TICKET_SECONDS)
    query = {"ticket": ticket} | ({} if to == "/dashboard" else {"to": to})
    return f"{base_url.rstrip('/')}/dashboard/enter?{urlencode(query)}"


def invitation_link(base_url: str, token: str) -> str:
    return f"{base_url}/dashboard/join?token={token}"


def reset_link(base_url: str, token: str) -> str:
    return f"{base_url}/dashboard/reset?token={token}"


class Sessions:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._token, self._database = settings.admin_token, database
        self._public = urlsplit(settings.public_url or "")

    async def caller(self, request: Request) -> Caller | None:
        """Whose session the request carries, if it carries a valid one."""
        session = request.cookies.get(COOKIE) or ""
        if self._holds("session", session):
            caller = _ADMIN
        elif session.isalnum() and (person := await sign_ins.person_of(self._database, session)):
            caller = Caller.of_person(person)
        else:
            return None
        if request.method not in ("GET", "HEAD"):
            self.refuse_forged(request)
        return caller

    def is_token(self, text: str) -> bool:
        sent = text.strip().encode(errors="replace")
        return bool(sent) and hmac.compare_digest(sent, self._token.encode())

    def is_ticket(self, text: str) -> bool:
        return self._holds("ticket", text)

    def refuse_forged(self, request: Request) -> None:
        """Refuses a request that another page made the browser send.

        The cookie's SameSite setting is not enough, because browsers treat the user's own website
        on a sibling host as the same site.
        """
        if site := request.headers.get("sec-fetch-site"):
            own = site == "same-origin"
        else:  # Browsers send that header only over HTTPS and to loopback.
            sender = request.headers.get("origin", "").partition("://")[2]
            own = bool(sender) and sender in (request.headers.get("host"), self._public.netloc)
        if not own:
            raise Refusal("this request did not come from the dashboard", "Origin", 403)

    def for_admin(self) -> str:
        """A new session for whoever has shown the admin token or a ticket."""
        return _signed(self._token, "session", int(time.time()) + SESSION_SECONDS)

    def begin(self, request: Request, response: HTTPResponse, session: str) -> None:
        self._set_cookie(request, response, session, SESSION_SECONDS)

    async def end(self, request: Request, response: HTTPResponse) -> None:
        if (session := request.cookies.get(COOKIE) or "").isalnum():
            await sign_ins.end(self._database, session)
        self._set_cookie(request, response, "", 0)

    def _set_cookie(self, request: Request, response: HTTPResponse, value: str, age: int) -> None:
        # These headers may be false, but claiming HTTPS only restricts one's own cookie.
        secure = (
            request.headers.get("origin", "").startswith("https:")
            or request.headers.get("x-forwarded-proto") == "https"
            or (self._public.scheme, self._public.netloc) == ("https", request.headers.get("host"))
        )
        response.add_cookie(COOKIE, value, max_age=age, secure=secure, httponly=True)

    def _holds(self, purpose: str, text: str) -> bool:
        expires = text.partition(".")[0]
        if not (self._token and text.isascii() and expires.isdigit() and len(expires) < 12):
            return False
        genuine = hmac.compare_digest(text, _signed(self._token, purpose, int(expires)))
        return genuine and time.time() < int(expires)
