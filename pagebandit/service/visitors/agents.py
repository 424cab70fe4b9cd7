"""What a user agent string says: whether a person is behind it, and on what."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Literal, TypeAlias

from crawleruseragents import CRAWLER_USER_AGENTS_DATA  # type: ignore[import-untyped]

# A "tool" is an HTTP library or the like: no browser, but perhaps a user's own server or script.
AgentKind: TypeAlias = Literal["browser", "tool", "crawler"]

LONGEST_AGENT = 512
CACHED_AGENTS = 4096
# Patterns of the list that also match people: in-app and embedded browsers, a phone's build
# number, and others that the isbot project's corpus files under browsers. Headless Chrome is left
# out so that a site's own end-to-end tests see what visitors see.
ALSO_PEOPLE = {
    *(r"AP3A\.240617\.008", r"Code\/1\.", r"Fetch\/", r"Miniature\.io\/", r"Trae\/"),
    *("Amzn-User", "Fluid", "GTmetrix", "MetaIAB Facebook", "Slurp", "Sonic", "TSM-turingos"),
    *("Viber", "YLT Chrome", "HeadlessChrome"),
}
SELF_DECLARED = re.compile(r"(?<!cu)bots?\b|crawl|spider")  # Cubot makes phones
LIBRARY = re.compile(
    r"(curl|wget|wrk|python|node|undici|deno|bun|axios|go-http|java|okhttp|apache|ruby|faraday"
    r"|php|guzzle|wordpress|dart|reqwest|postman|insomnia|k6)(\b|[a-z]+/)"
)
# Browsers do not give a web address or say what they are for.
PURPOSE = re.compile(r"https?:/|scrap|monitor|preview|archiv|index|validat|lighthouse|\bagent\b")


class AgentPatterns:
    """Most are plain text. Finding those by their first letters is far quicker than one regex."""

    def __init__(self, patterns: list[str]) -> None:
        self._texts: dict[str, list[str]] = {}
        others = []
        for pattern in patterns:
            text = re.sub(r"\\(\W)", r"\1", pattern)
            if len(text) < 3 or re.search(r"[\\\[(.*+?^$|{]", re.sub(r"\\\W", "", pattern)):
                others.append(pattern)
            else:
                self._texts.setdefault(text[:3], []).append(text)
        self._others = [re.compile(pattern) for pattern in others]

    def match(self, agent: str) -> bool:
        starts = {agent[i : i + 3] for i in range(len(agent))} & self._texts.keys()
        return any(text in agent for start in starts for text in self._texts[start]) or any(
            pattern.search(agent) for pattern in self._others
        )


def _listed(libraries: bool) -> AgentPatterns:
    return AgentPatterns(
        [
            entry["pattern"]
            for entry in CRAWLER_USER_AGENTS_DATA
            if entry["pattern"] not in ALSO_PEOPLE
            and ("http-library" in entry.get("tags", ())) == libraries
        ]
    )


CRAWLERS, LIBRARIES = _listed(False), _listed(True)


@lru_cache(CACHED_AGENTS)
def kind_of(agent: str) -> AgentKind:
    """`agent` is cut to `LONGEST_AGENT` by the caller, so that the cache stays small."""
    lower = agent.lower()
    if SELF_DECLARED.search(lower):
        return "crawler"
    if not agent or LIBRARY.match(lower):
        return "tool"
    if CRAWLERS.match(agent):
        return "crawler"
    return "tool" if LIBRARIES.match(agent) or PURPOSE.search(lower) else "browser"


@cache
def _resolver() -> Callable[..., Any]:
    """Loaded on first use, and without the rules for device models, which take the most memory."""
    from ua_parser import load_lazy_builtins, regex

    browsers, systems, _ = load_lazy_builtins()
    return regex.Resolver((browsers, systems, []))


@lru_cache(CACHED_AGENTS)
def agent_fields(agent: str) -> dict[str, str | None]:
    from ua_parser import Domain

    if kind_of(agent) != "browser":
        return {}
    agent = agent.encode(errors="replace").decode()  # a header may hold any bytes
    parsed = _resolver()(agent, Domain.USER_AGENT | Domain.OS)
    if re.search("iPad|Tablet", agent) or ("Android" in agent and "Mobi" not in agent):
        device = "tablet"
    else:
        device = "mobile" if re.search("Mobi|iPhone|Opera Mini", agent) else "desktop"
    browser = parsed.user_agent and re.sub(r"Mobile | Mobile| iOS", "", parsed.user_agent.family)
    return {"device": device, "browser": browser, "system": parsed.os and parsed.os.family}
