"""Experiments that change the same element, as far as their files tell.

Two different selectors can match one element too. Only the tag sees that, and reports it.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.paths import paths_meet
from pagebandit.model.experiment.targeting import allows_origin, as_browsers_send


class Overlap(Struct, frozen=True):
    experiment: str
    selector: str

    @property
    def text(self) -> str:
        return (
            f"{self.experiment} also changes {self.selector} on the same pages. The tag puts a "
            "visitor in only one of the two, so each gets fewer visitors."
        )


def overlaps(definition: Definition, others: Iterable[Definition]) -> list[Overlap]:
    """One for each experiment of its site that has one of its selectors on one of its pages."""
    ours, found = places_of(definition), []
    for other in others:
        if other.name != definition.name and (selector := shared(ours, places_of(other))):
            found.append(Overlap(other.name, selector))
    return found


class Places(Struct, frozen=True):
    """What an experiment changes, and where."""

    site: str
    origins: list[str]
    paths: dict[str, list[list[str]]]  # by selector, those of each step that has it


def places_of(definition: Definition) -> Places:
    paths: dict[str, list[list[str]]] = {}
    for step in definition.steps or [""]:
        for selector in selectors_at(definition, step):
            for alternative in _alternatives(selector):
                paths.setdefault(alternative, []).append(definition.paths_of(step))
    return Places(definition.site, definition.origins, paths)


def selectors_at(definition: Definition, step: str) -> list[str]:
    """Of the step's features, but for a redirect's, whose variants are addresses."""
    first = next(iter(definition.steps), "")
    redirected = definition.redirect and definition.redirect.feature
    return [
        definition.selector_of(name)
        for name, feature in definition.features.items()
        if (feature.step or first) == step and name != redirected
    ]


def shared(ours: Places, theirs: Places) -> str | None:
    """A selector that both use on the same page."""
    if ours.site == theirs.site:
        for selector, lists in ours.paths.items():
            if any(paths_meet(a, b) for b in theirs.paths.get(selector, ()) for a in lists):
                return selector if _origins_meet(ours.origins, theirs.origins) else None
    return None


def _origins_meet(ours: list[str], theirs: list[str]) -> bool:
    pairs = (ours, theirs), (theirs, ours)
    return not ours or any(allows_origin(a, as_browsers_send(o)) for a, b in pairs for o in b)


@lru_cache(4096)
def _alternatives(selector: str) -> list[str]:
    """`h1,  .a>b` has two. A comma within brackets belongs to its selector."""
    tidy = re.sub(r"\s*([>+~,])\s*", r"\1", " ".join(selector.split()))
    return [tidy] if re.search(r"[(\[]", tidy) else tidy.split(",")
