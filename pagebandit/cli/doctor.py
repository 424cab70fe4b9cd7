"""The checks of `pagebandit doctor`. Each fault comes with what to do about it."""

from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from http.client import HTTPException
from ipaddress import ip_address
from urllib.error import HTTPError
from urllib.parse import parse_qs, urljoin, urlsplit
from urllib.request import Request, urlopen

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from msgspec import Struct
from soupsieve import SelectorSyntaxError

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.targeting import (
    allows_origin,
    as_browsers_send,
    on_paths,
)
from pagebandit.model.web.links import tag
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
WAIT_SECONDS = 10
LARGEST_PAGE = 5_000_000


class Check(Struct, frozen=True):
    check: str
    ok: bool
    found: str
    fix: str = ""


class Fetched(Struct, frozen=True):
    url: str  # after redirects
    headers: Message
    body: bytes


def _check(name: str, ok: object, good: str, bad: str, fix: str) -> Check:
    return Check(name, True, good) if ok else Check(name, False, bad, fix)


def _fetch(url: str) -> Fetched | str:
    """The answer, or why there is none."""
    try:
        request = Request(url, headers={"user-agent": "Mozilla/5.0 (pagebandit doctor)"})
        with urlopen(request, timeout=WAIT_SECONDS) as answer:
            return Fetched(answer.url, answer.headers, answer.read(LARGEST_PAGE))
    except HTTPError as error:
        return f"{url} answers {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return f"{url} cannot be reached: {getattr(error, 'reason', error)}"


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return as_browsers_send(f"{parts.scheme}://{parts.netloc}")


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def check_store(database: Database) -> tuple[list[Check], dict[str, Definition]]:
    found = {e.experiment.name: e.experiment.definition for e in await experiments.read(database)}
    return [
        _check(
            "database", found, f"it holds {', '.join(list(found)[:10])}", "it holds no experiment",
            "run `pagebandit init`, then `pagebandit apply` on the file",
        ),
        _check(
            "trainer", await database.value(SQL["trainers"]), "it is running",
            "none is running, so nothing is counted or learned",
            "run `pagebandit up`, or `pagebandit train` beside `pagebandit serve`",
        ),
    ], found  # fmt: skip


def check_service(service: str, names: list[str]) -> Iterator[Check]:
    ready = _fetch(f"{service}/readyz")
    if isinstance(ready, str) or b'"ready"' not in ready.body:
        yield Check(
            "public URL", False, ready if isinstance(ready, str) else f"{service} is another site",
            "start the service, have the proxy pass this URL on to it, or correct --public-url",
        )  # fmt: skip
        return
    yield _check(
        "public URL", service.startswith("https:") or _is_local(service), f"{service} answers",
        f"{service} is not HTTPS, so HTTPS pages cannot call it",
        "put the service behind a proxy with a certificate, as docs/going-live.md shows",
    )  # fmt: skip
    for name in names[:1]:
        script = _fetch(f"{service}/pagebandit.js?experiment={name}")
        yield _check(
            "snippet", not isinstance(script, str) and f'"name":"{name}"'.encode() in script.body,
            "it is served", f"{service} does not serve the snippet of {name}",
            "give the service this database, and have the proxy keep query strings",
        )  # fmt: skip


def check_page(
    url: str, service: str, definitions: dict[str, Definition], name: str | None
) -> Iterator[Check]:
    if isinstance(page := _fetch(url), str):
        yield Check("page", False, page, "give the address of a page that anyone can open")
    else:
        yield from check_html(page, service, definitions, name)


def check_html(
    page: Fetched, service: str, definitions: dict[str, Definition], name: str | None
) -> Iterator[Check]:
    """The page is read as its server sends it: its scripts are not run."""
    try:
        soup = BeautifulSoup(page.body, "html.parser")
    except ParserRejectedMarkup:
        yield Check(
            "page", False, "its HTML cannot be read", "check it with `preview-link` instead"
        )
        return
    tags: dict[str, Tag] = {
        parse_qs(str(script["src"]).partition("?")[2]).get("experiment", [""])[0]: script
        for script in soup.select('script[src*="pagebandit.js"]')
    }
    only = list(definitions) if len(definitions) == 1 else []
    for wanted in [name] if name else list(tags) or only or ["NAME"]:
        if wanted in tags:
            yield from _check_tag(tags[wanted], wanted, wanted in definitions, page, service)
        else:
            yield Check(
                "tag", False, f"the page's HTML has no tag for {wanted}",
                f"paste this into its <head> (a tag manager's tags are not seen here): "
                f"{tag(service, wanted)}",
            )  # fmt: skip
        if wanted in definitions:
            yield from _check_experiment(definitions[wanted], soup, page.url)


def _check_tag(script: Tag, name: str, known: bool, page: Fetched, service: str) -> Iterator[Check]:
    source = str(script.get("data-service") or script["src"])
    with suppress(ValueError):  # what is no URL is not the service's either
        source = urljoin(page.url, source)
    calls = source.partition("/pagebandit.js")[0]
    if not known:
        yield Check("tag", False, f"no experiment is named {name!r}", "apply it, or fix the tag")
    elif calls != service:
        fix = f"correct --public-url, or use {tag(service, name)}"
        yield Check("tag", False, f"it calls {calls}, not {service}", fix)
    elif _is_local(service) and not _is_local(page.url):
        fix = "give the service a public HTTPS address, as docs/going-live.md shows"
        yield Check("tag", False, f"visitors cannot reach {service}", fix)
    else:
        early = not (script.find_parent("body") or {"async", "defer"} & script.attrs.keys())
        yield _check(
            "tag", early, f"the page has the tag for {name}",
            "it loads late, so visitors may see the original first",
            "move it into <head>, without async or defer",
        )  # fmt: skip
    if policy := page.headers.get("content-security-policy"):
        rules = {words[0]: words[1:] for part in policy.split(";") if (words := part.split())}
        for rule in ("script-src", "connect-src"):
            sources = rules.get(rule, rules.get("default-src", ["*"]))
            allowed = _admits(sources, service, page.url) or (
                rule == "script-src" and script.has_attr("nonce")
            )
            yield _check(
                "security policy", allowed, f"{rule} allows the service",
                f"{rule} blocks the service",
                f"add {_origin(service)} to {rule} in the page's Content-Security-Policy",
            )  # fmt: skip


def _admits(sources: list[str], service: str, page: str) -> bool:
    scheme = urlsplit(service).scheme
    if "*" in sources or f"{scheme}:" in sources:
        return True
    urls = [page if s == "'self'" else s if "://" in s else f"{scheme}://{s}" for s in sources]
    origins = ["/".join(url.split("/")[:3]) for url in urls]
    return bool(origins) and allows_origin(origins, _origin(service))


def _check_experiment(definition: Definition, soup: BeautifulSoup, url: str) -> Iterator[Check]:
    origin, path = _origin(url), urlsplit(url).path or "/"
    yield _check(
        "origin", allows_origin(definition.origins, origin), f"{origin} is allowed",
        f"{origin} is not allowed", f'add "{origin}" to `origins`, and apply the file',
    )  # fmt: skip
    steps = [s for s in definition.steps or [""] if on_paths(definition.paths_of(s), path)]
    if not steps:
        yield _check(
            "paths", any(g.url and on_paths([g.url], path) for g in definition.goals),
            f"{path} is a goal", f"{path} is not among the experiment's paths",
            f'add "{path}" to `paths`, and apply the file',
        )  # fmt: skip
        return
    first = next(iter(definition.steps), "")
    selectors = {
        f"feature {name}": definition.selector_of(name)
        for name, feature in definition.features.items()
        if (feature.step or first) == steps[0]
    }
    for index, goal in enumerate(definition.goals, 1):
        # A funnel's goal is on only one of its pages.
        if (selector := goal.click or goal.submit) and len(definition.steps) < 2:
            selectors[f"goal {index}"] = selector
    for owner, selector in selectors.items():
        try:
            count, problem = len(soup.select(selector)), "matches nothing in the page's HTML"
        except (SelectorSyntaxError, NotImplementedError):
            count, problem = 0, "is not a valid selector"
        yield _check(
            owner, count, f"{selector} matches {count}", f"{selector} {problem}",
            "correct the selector, unless the element is added by a script or is on another page",
        )  # fmt: skip
