"""Daily counts of what the tag, or a postback, has met. Faults are worked out from them."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.times import DAY

SightingKind: TypeAlias = Literal[
    "tag",  # the site's tag asked for the experiment
    "old_tag",  # a tag with `?experiment=NAME` did
    "origin",  # the subject is an origin that was refused
    "found",  # a selector that matched
    "missing",  # a selector that did not
    "shown",  # a variant on a visit's first page
    "threw",  # a variant on a first page that had a script error
    "failed",  # a variant that could not be applied
    "previewed",  # a variant that a preview showed
    "overlap",  # another experiment that took an element of this one
    "macro",  # a postback's parameter that was left unexpanded
]
SightingKey: TypeAlias = tuple[int, SightingKind, str]  # the experiment's number, kind and subject
RECENT = 7 * DAY  # how long a fault is shown
KEPT_DAYS = 30


class Sighting(Struct, frozen=True):
    kind: SightingKind
    subject: str
    day: int  # since 1970
    count: int
    last: float


def variant_subject(experiment: Experiment, feature: str, variant: str) -> str:
    """It changes with the variant's value or selector, so that an edit starts afresh."""
    slots = experiment.slots(feature, variant, "variants")
    return f"{slots[0]} {slots[1]} {experiment.definition.selector_of(feature)}"


def variant_subjects(experiment: Experiment) -> dict[str, tuple[str, str]]:
    """The feature and variant that each subject stands for today."""
    return {
        variant_subject(experiment, name, variant): (name, variant)
        for name, feature in experiment.definition.features.items()
        for variant in feature.variants
    }


class Sightings:
    """One experiment's, read by its present definition."""

    def __init__(self, experiment: Experiment, rows: Iterable[Sighting]) -> None:
        self.experiment, self.rows = experiment, list(rows)

    def of(self, kind: SightingKind, since: float = 0) -> list[Sighting]:
        return [row for row in self.rows if row.kind == kind and row.last >= since]

    def last(self, kind: SightingKind, subject: str = "") -> float:
        """0 if there is none."""
        return max((row.last for row in self.of(kind) if row.subject == subject), default=0)

    @property
    def tag_seen(self) -> float | None:
        return max(self.last("tag"), self.last("old_tag")) or None

    @property
    def found(self) -> set[str]:
        return {row.subject for row in self.of("found")}

    @property
    def previewed(self) -> set[tuple[str, str]]:
        names = variant_subjects(self.experiment)
        return {names[row.subject] for row in self.of("previewed") if row.subject in names}
