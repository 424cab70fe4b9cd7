"""Where an experiment runs: its origins, paths, selectors, goals and redirects."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias
from urllib.parse import urlsplit

from msgspec import Meta

from pagebandit.model.experiment.section import Section, check_name
from pagebandit.model.refusal import Refusal

Selector: TypeAlias = Annotated[str, Meta(max_length=500, pattern=r"^[^\x00-\x1f\x7f]+$")]
Paths: TypeAlias = Annotated[list[Selector], Meta(max_length=50)]

ORIGIN = re.compile(r"https?://((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
# The host is spelt out in full, so nothing that is filled in or added can change it.
DESTINATION = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?([/?#]\S*)?", re.ASCII)
DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Goal(Section, frozen=True):
    """Something that a visitor does, for which the snippet sends an event."""

    click: Selector | None = None
    submit: Selector | None = None
    url: Selector | None = None
    seconds: Annotated[int, Meta(ge=1, le=3600)] | None = None
    event: str | None = None  # by default the experiment's goal


class Redirect(Section, frozen=True):
    feature: str  # its values are the URLs
    cookie: bool = True  # without one, a visitor who returns is a new visitor


def is_url(text: str) -> bool:
    """A whole web address, whose host is spelt out."""
    try:
        return bool(DESTINATION.fullmatch(text) and urlsplit(text))
    except ValueError:  # no IPv6 address is between its brackets
        return False


def allows_origin(origins: Sequence[str], origin: str) -> bool:
    """An experiment that lists no origins allows all."""
    for allowed in origins:
        scheme, wildcard, domain = as_browsers_send(allowed).partition("*")
        if origin.startswith(scheme) and origin.endswith(domain) if wildcard else origin == scheme:
            return True
    return not origins


def as_browsers_send(origin: str) -> str:
    origin = origin.lower().removesuffix("/")
    return origin.removesuffix(DEFAULT_PORTS.get(origin.partition(":")[0], ""))


def check_origin(origin: str) -> None:
    if not ORIGIN.fullmatch(as_browsers_send(origin)):
        raise Refusal(
            f'{origin[:80]!r} is not an origin; write it like "https://www.example.com" or '
            '"https://*.example.com", without a path',
            "origins",
        )


def check_path(path: str, where: str) -> None:
    if not path.startswith(("/", "*")) or "?" in path or path.count("*") > 3:
        raise Refusal(
            f'{path[:80]!r} is not a path; write it like "/pricing" or "/blog/*", without the '
            "domain or a query, and with at most three *",
            where,
        )


def check_goal(goal: Goal, where: str) -> None:
    if [goal.click, goal.submit, goal.url, goal.seconds].count(None) != 3:
        raise Refusal("needs exactly one of `click`, `submit`, `url` and `seconds`", where)
    if goal.url:
        check_path(goal.url, f"{where}.url")
    if goal.event is not None:
        check_name(goal.event, f"{where}.event")


def check_destination(value: Any, where: str) -> None:
    if not (isinstance(value, str) and value.isprintable() and is_url(value)):
        raise Refusal(
            'must be a whole URL without spaces, such as "https://example.com/a?sub={visit}"', where
        )
