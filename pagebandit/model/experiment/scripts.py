"""Finds the variants that could run script on the user's site."""

import re
from collections.abc import Iterator
from typing import Any

from pagebandit.model.experiment.definition import Definition

# Browsers skip spaces and control characters in a URL's scheme.
IGNORED = re.compile(r"[\x00-\x20]")
CODE_URL = re.compile(r"javascript:|vbscript:|data:(?!image/(png|jpeg|gif|webp|avif)[;,])")


def scripted(definition: Definition) -> Iterator[tuple[str, str]]:
    """Yields the names of the feature and the variant."""
    for name, feature in definition.features.items():
        for variant, value in feature.variants.items():
            if _holds_code(value):
                yield name, variant


def _holds_code(value: Any) -> bool:
    if isinstance(value, dict):
        return "html" in value or any(map(_holds_code, value.values()))
    if isinstance(value, list):
        return any(map(_holds_code, value))
    return isinstance(value, str) and bool(CODE_URL.match(IGNORED.sub("", value).lower()))
