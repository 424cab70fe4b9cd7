"""Logins to the dashboard.

A session is a signed expiry time in a cookie. Its key comes from the admin token, so every worker
and host accepts it, and a new token ends every session.
"""

import hmac
import time
from urllib.parse import urlencode, urlsplit

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY, MINUTE
from pagebandit.service.settings import Settings

COOKIE = "pagebandit_session"
SESSION_SECONDS = 7 * DAY
TICKET_SECONDS = 15 * MINUTE


def _signed(token: str, purpose: str, expires: int) -> str:
    signature = hmac.digest(token.encode(), f"pagebandit {purpose} {expires}".encode(), "sha256")
    return f"{expires}.{signature.hex()}"


def sign_in_link(settings: Settings, base_url: str, to: str = "/dashboard") -> str:
    """Signs in whoever opens it within `TICKET_SECONDS`. It does not reveal the token."""
    ticket = _signed(settings.admin_token, "ticket", int(time.time()) + TICKET_SECONDS)
    query = {"ticket": ticket} | ({} if to == "/dashboard" else {"to": to})
    return f"{base_url.rstrip('/')}/dashboard/enter?{urlencode(query)}"


class Sessions:
    def __init__(self, settings: Settings) -> None:
        self._token = settings.admin_token
        self._public = urlsplit(settings.public_url or "")

    def admits(self, request: Request) -> bool:
        if not self._holds("session", request.cookies.get(COOKIE) or ""):
            return False
        if request.method not in ("GET", "HEAD"):
            self.refuse_forged(request)
        return True

    def is_token(self, text: str) -> bool:
        sent = text.strip().encode(errors="replace")
        return bool(sent) and hmac.compare_digest(sent, self._token.encode())

    def is_ticket(self, text: str) -> bool:
        return self._holds("ticket", text)

    def refuse_forged(self, request: Request) -> None:
        """SameSite is not enough: the user's own site, on a sibling host, is the same site."""
        if site := request.headers.get("sec-fetch-site"):
            own = site == "same-origin"
        else:  # browsers send that header only over HTTPS and to loopback
            sender = request.headers.get("origin", "").partition("://")[2]
            own = bool(sender) and sender in (request.headers.get("host"), self._public.netloc)
        if not own:
            raise Refusal("this request did not come from the dashboard", "Origin", 403)

    def begin(self, request: Request, response: HTTPResponse) -> None:
        session = _signed(self._token, "session", int(time.time()) + SESSION_SECONDS)
        self._set_cookie(request, response, session, SESSION_SECONDS)

    def end(self, request: Request, response: HTTPResponse) -> None:
        self._set_cookie(request, response, "", 0)

    def _set_cookie(self, request: Request, response: HTTPResponse, value: str, age: int) -> None:
        # Any caller may claim HTTPS: that only restricts its own cookie.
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
