"""The URLs that users copy, and the one that a redirect test answers with."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

from pagebandit.model.experiment.definition import DEFAULT_SITE
from pagebandit.model.experiment.targeting import is_url
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.networks import NETWORKS, PLACEHOLDERS

URL_CHARACTERS = "%/:?#[]@!$&'()*+,;="


def service_url(text: str, where: str = "--public-url") -> str:
    """The service's address as the other functions take it: without a final slash."""
    if not is_url(text := text.strip()) or re.search("[?#]", text):
        raise Refusal("must look like https://test.example.com", where)
    return text.rstrip("/")


def postback_url(
    service: str,
    key: str = "KEY",
    names: Mapping[str, str] | None = None,
    network: str | None = None,
) -> str:
    """`names` is the key's mapping. Without a network, the user fills in each `{...}`."""
    macros = NETWORKS[network].macros if network else PLACEHOLDERS
    pairs = [f"{quote((names or {}).get(ours, ours))}={macro}" for ours, macro in macros.items()]
    return f"{service}/v1/postback?key={key}&{'&'.join(pairs)}"


def stripe_url(service: str, site: str) -> str:
    return f"{service}/v1/stripe" + ("" if site == DEFAULT_SITE else f"/{site}")


def redirect_url(service: str, experiment: str) -> str:
    return f"{service}/go/{experiment}"


def preview_url(page: str, experiment: str, variants: Mapping[str, str], token: str = "") -> str:
    """The user's own page with these variants, and the control of the other features."""
    query = {"pb_preview": experiment} | {f"pb.{name}": v for name, v in variants.items()}
    return with_query(page, urlencode(query | ({"pb_token": token} if token else {})))


def with_query(url: str, query: str) -> str:
    """Adds parameters as they were written, except those that the URL sets itself."""
    parts = urlsplit(url)
    own = [pair for pair in parts.query.split("&") if pair]
    taken = set(map(_name, own))
    added = [pair for pair in query.split("&") if pair and _name(pair) not in taken]
    joined = "&".join(own + added).replace("#", "%23")
    return quote(parts._replace(query=joined).geturl(), URL_CHARACTERS, errors="surrogateescape")


def _name(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])
