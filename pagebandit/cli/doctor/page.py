"""Checks a page's tags, security policy, origin and selectors, from its HTML as it is served."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qs, urljoin, urlsplit

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from soupsieve import SelectorSyntaxError

from pagebandit.cli.doctor.checks import Diagnosis, Fetched, fetch, is_local, origin_of, verdict
from pagebandit.cli.doctor.installation import Examined
from pagebandit.model.experiment.definition import DEFAULT_SITE, Definition
from pagebandit.model.experiment.paths import matches, on_paths, tested_pattern
from pagebandit.model.experiment.targeting import allows_origin
from pagebandit.model.web.overlap import selectors_at
from pagebandit.service.snippet.markup import policy_hash, tag


def check_page(
    url: str, service: str, known: dict[str, Examined], name: str | None
) -> Iterator[Diagnosis]:
    if isinstance(page := fetch(url), str):
        yield Diagnosis("page", False, page, "give the address of a page that anyone can open")
    else:
        yield from check_html(page, service, known, name)


def check_html(
    page: Fetched, service: str, known: dict[str, Examined], name: str | None
) -> Iterator[Diagnosis]:
    """The page's scripts are not run. `name` limits the checks to one experiment."""
    try:
        soup = BeautifulSoup(page.body, "html.parser")
    except ParserRejectedMarkup:
        yield Diagnosis(
            "page", False, "its HTML cannot be read", "check it with `preview-link` instead"
        )
        return
    by_site = {str(s["data-site"]): s for s in soup.select("script[data-site][data-service]")}
    old = {
        parse_qs(str(script["src"]).partition("?")[2]).get("experiment", [""])[0]: script
        for script in soup.select('script[src*="pagebandit.js"]')
    }
    path = urlsplit(page.url).path or "/"
    names = [name] if name else [n for n in old if n in known] + [
        n for n, examined in known.items()
        if examined.definition.site in by_site and n not in old and not examined.archived
        and _is_meant_for(examined.definition, soup, path)
    ]  # fmt: skip
    if not (names or old or by_site) and len(known) == 1:
        names = list(known)
    site = known[names[0]].definition.site if names else DEFAULT_SITE
    paste = tag(service, site)
    if not (by_site or old) or (name and site not in by_site and name not in old):
        fix = f"paste this into its <head> (a tag manager's tags are not seen here): {paste}"
        yield Diagnosis("tag", False, f"the page's HTML has no tag for the site {site}", fix)
    elif by_site and not names:
        found = f"no experiment of the site {', '.join(by_site)} runs on {path}"
        yield Diagnosis("paths", False, found, f'add "{path}" to `paths`, or correct `data-site`')
    for experiment in old:
        found = f"the tag for {experiment!r} blocks the page while the service is slow or hangs"
        if experiment not in known:
            found = f"no experiment is named {experiment!r}"
        yield Diagnosis("old tag", False, found, f"replace it with the site's tag: {paste}")
    for script in (*by_site.values(), *old.values()):
        yield _check_tag(script, page, service, paste)
        yield from _check_policy(script, page, service)
    for wanted in names:
        suffix = f" of {wanted}" if len(names) > 1 else ""
        yield from _check_experiment(known[wanted].definition, soup, page.url, suffix)
        yield from known[wanted].faults


def _goal_paths(definition: Definition) -> list[str]:
    return [goal.url for goal in definition.goals if goal.url]


def _step_at(definition: Definition, path: str) -> str | None:
    for step in definition.steps or [""]:
        if matches(tested_pattern(definition.paths_of(step), _goal_paths(definition)), path):
            return step
    return None


def _is_goal(definition: Definition, path: str) -> bool:
    return any(on_paths([goal], path) for goal in _goal_paths(definition))


def _is_meant_for(definition: Definition, soup: BeautifulSoup, path: str) -> bool:
    """One with neither paths nor selectors may be a server's or an e-mail's."""
    if (step := _step_at(definition, path)) is None:
        return _is_goal(definition, path)
    placed = definition.paths or any(feature.selector for feature in definition.features.values())
    return bool(placed) or any(
        _count(soup, selector) for selector in selectors_at(definition, step)
    )


def _check_tag(script: Tag, page: Fetched, service: str, paste: str) -> Diagnosis:
    source = str(script.get("data-service") or script.get("src", ""))
    with suppress(ValueError):  # what is no URL is not the service's either
        source = urljoin(page.url, source)
    if (calls := source.partition("/pagebandit.js")[0].rstrip("/")) != service:
        fix = f"correct --public-url, or use {paste}"
        return Diagnosis("tag", False, f"it calls {calls}, not {service}", fix)
    if is_local(service) and not is_local(page.url):
        fix = "give the service a public HTTPS address, as docs/guides/going-live.md shows"
        return Diagnosis("tag", False, f"visitors cannot reach {service}", fix)
    early = not (script.find_parent("body") or {"async", "defer"} & script.attrs.keys())
    return verdict(
        "tag", early, "the page has it", "it loads late, so visitors may see the original first",
        "move it into <head>, without async or defer",
    )  # fmt: skip


def _check_policy(script: Tag, page: Fetched, service: str) -> Iterator[Diagnosis]:
    if not (policy := page.headers.get("content-security-policy")):
        return
    rules = {words[0]: words[1:] for part in policy.split(";") if (words := part.split())}
    for rule in ("script-src", "connect-src"):
        if (sources := rules.get(rule, rules.get("default-src"))) is None:
            continue
        if rule == "script-src" and script.has_attr("nonce"):
            continue
        if rule == "script-src" and "'strict-dynamic'" in sources:
            fix = "give the tag the page's nonce"
            yield Diagnosis("security policy", False, "'strict-dynamic' blocks the script", fix)
            continue
        lacking = [] if _admits(sources, service, page.url) else [origin_of(service)]
        if rule == "script-src" and not script.has_attr("src"):
            # A browser ignores 'unsafe-inline' beside a hash or a nonce.
            strict = any(source.startswith(("'sha", "'nonce-")) for source in sources)
            own = policy_hash(script.string or "")
            if own not in sources and (strict or "'unsafe-inline'" not in sources):
                lacking.append(own)
        yield verdict(
            "security policy", not lacking, f"{rule} allows the tag", f"{rule} blocks the tag",
            f"add {' '.join(lacking)} to {rule} in the page's Content-Security-Policy",
        )  # fmt: skip


def _admits(sources: list[str], service: str, page: str) -> bool:
    scheme = urlsplit(service).scheme
    if "*" in sources or f"{scheme}:" in sources:
        return True
    urls = [page if s == "'self'" else s if "://" in s else f"{scheme}://{s}" for s in sources]
    origins = ["/".join(url.split("/")[:3]) for url in urls]
    return bool(origins) and allows_origin(origins, origin_of(service))


def _count(soup: BeautifulSoup, selector: str) -> int | None:
    """None if the selector is not valid."""
    try:
        return len(soup.select(selector))
    except (SelectorSyntaxError, NotImplementedError):
        return None


def _check_experiment(
    definition: Definition, soup: BeautifulSoup, url: str, suffix: str
) -> Iterator[Diagnosis]:
    origin, path = origin_of(url), urlsplit(url).path or "/"
    yield verdict(
        "origin" + suffix, allows_origin(definition.origins, origin), f"{origin} is allowed",
        f"{origin} is not allowed", f'add "{origin}" to `origins`, and apply the file',
    )  # fmt: skip
    if (step := _step_at(definition, path)) is None:
        yield verdict(
            "paths" + suffix, _is_goal(definition, path),
            f"{path} is a goal", f"{path} is not among the experiment's paths",
            f'add "{path}" to `paths`, and apply the file',
        )  # fmt: skip
        return
    here = selectors_at(definition, step)
    selectors = {
        f"feature {name}": selector
        for name in definition.features
        if (selector := definition.selector_of(name)) in here
    }
    for index, goal in enumerate(definition.goals, 1):
        # A funnel's goal is on only one of its pages.
        if (target := goal.click or goal.submit) and len(definition.steps) < 2:
            selectors[f"goal {index}"] = target
    for owner, selector in selectors.items():
        count = _count(soup, selector)
        problem = (
            "is not a valid selector" if count is None else "matches nothing in the page's HTML"
        )
        yield verdict(
            owner + suffix, count, f"{selector} matches {count}", f"{selector} {problem}",
            "correct the selector, unless the element is added by a script or is on another page",
        )  # fmt: skip
