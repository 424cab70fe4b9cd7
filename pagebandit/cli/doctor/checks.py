"""A check's result, and the fetching that several checks need."""

from email.message import Message
from http.client import HTTPException
from ipaddress import ip_address
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from msgspec import Struct

from pagebandit.model.experiment.targeting import as_browsers_send

WAIT_SECONDS = 10
LARGEST_PAGE = 5_000_000


class Diagnosis(Struct, frozen=True):
    check: str
    ok: bool
    found: str
    fix: str = ""


class Fetched(Struct, frozen=True):
    url: str  # after redirects
    headers: Message
    body: bytes


def verdict(name: str, ok: object, good: str, bad: str, fix: str) -> Diagnosis:
    return Diagnosis(name, True, good) if ok else Diagnosis(name, False, bad, fix)


def fetch(url: str) -> Fetched | str:
    """The answer, or why there is none."""
    try:
        request = Request(url, headers={"user-agent": "Mozilla/5.0 (pagebandit doctor)"})
        with urlopen(request, timeout=WAIT_SECONDS) as answer:
            return Fetched(answer.url, answer.headers, answer.read(LARGEST_PAGE))
    except HTTPError as error:
        return f"{url} answers {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return f"{url} cannot be reached: {getattr(error, 'reason', error)}"


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return as_browsers_send(f"{parts.scheme}://{parts.netloc}")


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
