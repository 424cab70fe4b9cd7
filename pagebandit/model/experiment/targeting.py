"""Where an experiment meets the user's site: origins, paths, selectors, goals and redirects."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias
from urllib.parse import quote, urlsplit

from msgspec import Meta

from pagebandit.model.experiment.element_edits import edits_of
from pagebandit.model.experiment.section import Section, check_name
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.model.experiment.definition import Definition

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


def selector_of(definition: "Definition", feature: str) -> str:
    quoted = re.sub(r'["\\]', r"\\\g<0>", feature)
    return definition.features[feature].selector or f'[data-pagebandit="{quoted}"]'


def paths_of(definition: "Definition", step: str | None) -> list[str]:
    paths = definition.paths
    return paths.get(step or "", []) if isinstance(paths, dict) else paths


def path_pattern(paths: Sequence[str]) -> str:
    """A regular expression that Python and JavaScript read alike. No paths mean every path."""
    # Browsers give a path percent-encoded, and sites differ on the final slash.
    encoded = [quote(path.rstrip("/"), safe="/*%!$&'()+,;=:@#") for path in paths]
    return "|".join(f"^{'.*'.join(map(re.escape, path.split('*')))}/?$" for path in encoded)


def on_paths(paths: Sequence[str], path: str) -> bool:
    return bool(re.match(path_pattern(paths), path))


def check_site(definition: "Definition") -> None:
    for origin in definition.origins:
        if not ORIGIN.fullmatch(as_browsers_send(origin)):
            raise Refusal(
                f'{origin[:80]!r} is not an origin; write it like "https://www.example.com" or '
                '"https://*.example.com", without a path',
                "origins",
            )
    if isinstance(definition.paths, dict) and definition.paths.keys() != set(definition.steps):
        raise Refusal("as a table, it needs an entry for each of the `steps`", "paths")
    for step in definition.steps or [""]:
        for path in paths_of(definition, step):
            _check_path(path, "paths")
    for index, goal in enumerate(definition.goals):
        _check_goal(goal, f"goals[{index}]")
    for parameter in definition.carry.values():
        check_name(parameter, "carry")
    for name, feature in definition.features.items():
        for variant, value in feature.variants.items() if feature.selector else ():
            edits_of(value, f"features.{name}.variants.{variant}")
    if redirect := definition.redirect:
        if redirect.feature not in definition.features:
            raise Refusal("must be one of the experiment's features", "redirect.feature")
        for variant, value in definition.features[redirect.feature].variants.items():
            _check_destination(value, f"features.{redirect.feature}.variants.{variant}")


def _check_path(path: str, where: str) -> None:
    if not path.startswith(("/", "*")) or "?" in path or path.count("*") > 3:
        raise Refusal(
            f'{path[:80]!r} is not a path; write it like "/pricing" or "/blog/*", without the '
            "domain or a query, and with at most three *",
            where,
        )


def _check_goal(goal: Goal, where: str) -> None:
    if [goal.click, goal.submit, goal.url, goal.seconds].count(None) != 3:
        raise Refusal("needs exactly one of `click`, `submit`, `url` and `seconds`", where)
    if goal.url:
        _check_path(goal.url, f"{where}.url")
    if goal.event is not None:
        check_name(goal.event, f"{where}.event")


def _check_destination(value: Any, where: str) -> None:
    if not (isinstance(value, str) and value.isprintable() and is_url(value)):
        raise Refusal(
            'must be a whole URL without spaces, such as "https://example.com/a?sub={visit}"', where
        )
