"""What a variant's value does to an element, as the few kinds of edit that the snippet knows."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from pagebandit.model.refusal import Refusal

Edit: TypeAlias = tuple[str, str, Any]  # (kind, the attribute, property or class, its new value)

ATTRIBUTES = ("src", "srcset", "sizes", "alt", "href", "title", "placeholder", "value")
STYLES = ("color", "background")
OTHERS = ("attributes", "style", "class", "remove_class", "show", "order")
KEYS = ("text", "html", *ATTRIBUTES, *STYLES, *OTHERS)
NAME = re.compile(r"-{0,2}[A-Za-z][\w:.-]*", re.ASCII)


def edits_of(value: Any, where: str | None = None) -> list[Edit]:
    """The edits that a variant's value stands for.

    A key that the snippet cannot apply is refused if `where` is given. Otherwise it is skipped, and
    left to the page's own code.
    """
    if isinstance(value, bool):
        value = {"show": value}
    elif not isinstance(value, dict):
        value = {"text": value}
    edits: list[Edit] = []
    for key, part in value.items():
        try:
            edits += list(_edits(key, part))
        except Refusal as refusal:
            if where:
                raise Refusal(refusal.message, f"{where}.{key[:64]}") from None
    changed = {name for kind, name, _ in edits if kind == "attribute"}
    if "src" in changed and "srcset" not in changed:
        # Browsers prefer `srcset` to `src`, so the old one would hide the new image.
        edits.append(("attribute", "srcset", None))
    return edits


def _edits(key: str, part: Any) -> Iterator[Edit]:
    if key in ("text", "html"):
        yield key, "", _text(part)
    elif key in ATTRIBUTES:
        yield _attribute(key, part)
    elif key in STYLES:
        yield "style", key, _text(part)
    elif key == "attributes":
        yield from (_attribute(name, text) for name, text in _table(part).items())
    elif key == "style":
        yield from (("style", name, _text(text)) for name, text in _table(part).items())
    elif key in ("class", "remove_class"):
        yield from (("class", name, key == "class") for name in _text(part).split())
    elif key == "show":
        if not isinstance(part, bool):
            raise Refusal("must be true or false")
        yield ("attribute", "hidden", None) if part else ("style", "display", "none")
    elif key == "order":
        if not isinstance(part, list):
            raise Refusal('must list selectors of the element\'s children, as in ["#b", "#a"]')
        yield "order", "", [_text(selector) for selector in part]
    else:
        raise Refusal(f"is not something that the snippet can change; use {', '.join(KEYS)}")


def _text(part: Any) -> str:
    if isinstance(part, bool) or not isinstance(part, str | int | float):
        raise Refusal("must be text")
    return str(part)


def _table(part: Any) -> dict[str, Any]:
    if not isinstance(part, dict) or not all(map(NAME.fullmatch, part)):
        raise Refusal('must be a table of names and values, as in { font-size = "2rem" }')
    return part


def _attribute(name: str, part: Any) -> Edit:
    name = name.lower()
    text = {True: "", False: None}[part] if isinstance(part, bool) else _text(part)
    scheme = re.sub(r"[\x00-\x20]", "", text or "").lower()  # browsers skip these characters
    if name.startswith("on") or name == "srcdoc" or scheme.startswith("javascript:"):
        raise Refusal("would run as code; only a value under `html` may hold markup")
    if name == "style":
        raise Refusal('set styles with `style = { color = "red" }`')
    return "attribute", name, text
