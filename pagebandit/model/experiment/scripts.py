"""Finds the variants that could run script on the user's site."""

import re
from collections.abc import Iterator
from typing import Any

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.element_edits import ATTRIBUTES

WORDS = ("text", "alt", "title", "placeholder", "value")  # keys whose value is never an address
# Libraries such as Alpine, htmx and Knockout run what their own attributes hold, so the harmless
# attributes are listed, and not the dangerous ones.
INERT = re.compile("|".join([*ATTRIBUTES, "width", "height", "target", "rel", "role", r"aria-\w+"]))
SKIPPED_IN_SCHEME = re.compile(r"[\x00-\x20]")
CODE_URL = re.compile(r"javascript:|vbscript:|data:(?!image/(png|jpeg|gif|webp|avif)[;,])")


def scripted(definition: Definition) -> Iterator[tuple[str, str]]:
    """Yields the names of the feature and the variant."""
    for name, feature in definition.features.items():
        for variant, value in feature.variants.items():
            if holds_code("text", value):
                yield name, variant


def holds_code(key: str, value: Any) -> bool:
    if key == "html":
        return True
    if isinstance(value, list):
        return any(holds_code(key, item) for item in value)
    if isinstance(value, dict):
        if key == "attributes" and not all(INERT.fullmatch(name.lower()) for name in value):
            return True
        return any(holds_code(*entry) for entry in value.items())
    if key in WORDS or not isinstance(value, str):
        return False
    return bool(CODE_URL.match(SKIPPED_IN_SCHEME.sub("", value).lower()))
