"""Reads the form's features and variants."""

import re
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from pagebandit.model.editing.merge import Tables
from pagebandit.model.experiment.element_edits import edits_of
from pagebandit.service.dashboard.editing.form import FeatureRow, PartRow, VariantRow
from pagebandit.service.dashboard.editing.mistakes import TOP, Mistakes
from pagebandit.service.dashboard.editing.names import names_of, slug

IF_EMPTY = {
    "text": "Type this variant’s text. To take the element away, choose “Hidden”.",
    "src": "Choose an image, or paste its address.",
    "alt": "Describe the image for those who cannot see it.",
    "href": "Type the address that the link should lead to.",
    "background": "Choose a colour.",
    "color": "Choose a colour.",
    "html": "Type the HTML.",
}


class ReadVariant(Struct, frozen=True):
    feature: str
    selector: str
    name: str
    value: Any
    control: bool


def read_features(
    rows: list[FeatureRow], stored: Collection[str], mistakes: Mistakes
) -> tuple[Tables, dict[str, ReadVariant]]:
    """The features' tables, and the variants by the ids of their rows.

    `stored` names the features that the experiment has already.
    """
    if not rows:
        mistakes.note(TOP, "features", "Click something on your page that you want to test.")
    ideas = [slug(row.role) or slug(row.selector) or "element" for row in rows]
    features: Tables = {}
    variants: dict[str, ReadVariant] = {}
    for row, name in zip(rows, names_of(rows, ideas, mistakes), strict=True):
        mistakes.stands_for(row, "variants", f"features.{name}")
        mistakes.stands_for(row, "selector", f"features.{name}.selector")
        mistakes.stands_for(row, "step", f"features.{name}.step")
        own = _variants(name, row, mistakes)
        variants |= {variant.id: read for variant, read in zip(row.variants, own, strict=True)}
        if len(own) < 2:
            mistakes.note(row, "variants", f"Add a variant, so that {name} has two to compare.")
        table: Tables = {"variants": {variant.name: variant.value for variant in own}}
        # A new feature's control is its first variant unless another is named.
        control = next((v.name for v in own[name not in stored :] if v.control), None)
        more = {"selector": row.selector.strip(), "step": row.step.strip(), "control": control}
        features[name] = table | {key: value for key, value in more.items() if value}
    return features, variants


def _variants(feature: str, row: FeatureRow, mistakes: Mistakes) -> list[ReadVariant]:
    names = names_of(row.variants, map(_idea, row.variants), mistakes)
    variants = []
    for variant, name in zip(row.variants, names, strict=True):
        mistakes.stands_for(variant, "parts", f"features.{feature}.variants.{name}")
        value = _value(variant, mistakes)
        if row.selector.strip():
            with mistakes.at(variant, "parts"):
                edits_of(value, name)
        variants.append(ReadVariant(feature, row.selector.strip(), name, value, variant.control))
    return variants


def _idea(variant: VariantRow) -> str:
    part = next(iter(variant.parts), PartRow("original"))
    if part.kind in ("original", "hidden"):
        return part.kind
    text = part.value[:2000]
    if part.kind in ("src", "href"):  # the last part of the address, without its ending
        text = re.split("[?#]", text)[0].rstrip("/").rpartition("/")[2].partition(".")[0]
    elif part.kind in ("color", "background") and text.startswith("#"):
        text = f"colour {text}"
    elif part.kind == "html":
        text = re.sub("<[^<>]*>", " ", text)
    return slug(text) or "variant"


def _value(variant: VariantRow, mistakes: Mistakes) -> Any:
    table: Tables = {}
    for part in variant.parts:
        if part.kind not in IF_EMPTY:
            if len(variant.parts) > 1:
                mistakes.note(part, "kind", "This cannot be combined with another change.")
            return _whole_value(part, mistakes)
        if part.kind in table:
            mistakes.note(part, "kind", "This variant changes that already.")
        elif not part.value.strip():
            mistakes.note(part, "value", IF_EMPTY[part.kind])
        else:
            table[part.kind] = part.value if part.kind in ("text", "html") else part.value.strip()
    return table["text"] if list(table) == ["text"] else table


def _whole_value(part: PartRow, mistakes: Mistakes) -> Any:
    if part.kind != "json":
        return False if part.kind == "hidden" else {}
    try:
        return msgspec.json.decode(part.value)
    except (msgspec.DecodeError, RecursionError):
        mistakes.note(part, "value", 'This is not JSON. Write it like {"text": "Buy"}.')
        return {}
