"""How a variant's value is shown: as its text, its image and its colours, and never as markup."""

import re
from typing import Any
from urllib.parse import urljoin

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.targeting import is_url

IMAGE = re.compile(r"(?i)data:image/\S+|\S+\.(png|jpe?g|gif|webp|avif|svg)([?#]\S*)?")
COLOR = re.compile(r"#[0-9a-fA-F]{3,8}|(rgb|hsl)a?\([0-9.,%/ ]+\)")
# Strict, because it goes into the Content-Security-Policy.
ORIGIN = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]{1,5})?(?=/)")
LONGEST_TEXT = 300


class Look(Struct, frozen=True):
    text: str
    image: str | None = None
    colors: tuple[str, ...] = ()
    described: bool = False  # `text` is our words for it, not the variant's own


def page_of(definition: Definition, step: str | None = None) -> str:
    """The address of the user's page, as far as the experiment tells, or else nothing."""
    sites = [origin.rstrip("/") for origin in definition.origins if is_url(origin)]
    paths = definition.paths_of(step or next(iter(definition.steps), None))
    return sites[0] + next((path for path in paths if "*" not in path), "/") if sites else ""


class Looks:
    """The looks of one experiment's values, and the origins that their images need."""

    def __init__(self, definition: Definition, demo: bool) -> None:
        self._page = page_of(definition) or "/demo/" * demo
        values = [v for feature in definition.features.values() for v in feature.variants.values()]
        found = [ORIGIN.match(self.of(value).image or "") for value in values]
        self.origins = frozenset(origin[0] for origin in found if origin)

    def of(self, value: Any) -> Look:
        if isinstance(value, bool):
            return Look("shown" if value else "hidden", described=True)
        if value in ("", {}):
            return Look("no text" if value == "" else "as on the page", described=True)
        if not isinstance(value, dict):
            text = _text(value)
            image = self._image(text) if IMAGE.fullmatch(text) else None
            return Look(_cut(text), image, _colors([value]))
        words = [value[key] for key in ("text", "html", "alt", "src", "href") if value.get(key)]
        image = self._image(value["src"]) if isinstance(value.get("src"), str) else None
        return Look(_cut(_text(words[0] if words else value)), image, _colors([*value.values()]))

    def _image(self, source: str) -> str | None:
        if source.startswith("data:image/"):
            return source
        try:
            address = urljoin(self._page, source)
        except ValueError:
            return None
        own = self._page == "/demo/" and address.startswith("/demo/")
        return address if own or ORIGIN.match(address) else None


def one_line_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else one_line_json(value)


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def _colors(values: list[Any]) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str) and COLOR.fullmatch(value))
