"""What the tag has seen on a page, as sightings. Only the experiment's own names are kept."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pagebandit.model.experiment.definition import MOST_FEATURES
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.web.sightings import SightingKind, variant_subject
from pagebandit.service.snippet.plans import TagPlan


class Observation(Struct, frozen=True, kw_only=True):
    fact: Literal["shown", "checked", "threw", "failed", "reached", "overlap"]
    subject: Annotated[str, Meta(description="The feature, goal or other experiment.")] = ""
    variants: Annotated[dict[str, str], Meta(max_length=MOST_FEATURES)] = {}
    found: Annotated[list[str], Meta(max_length=100, description="Selectors that match.")] = []
    preview: bool = False
    listening: Annotated[bool, Meta(description="The page calls `pagebandit.ready`.")] = False
    tag: str = ""


def sightings_of(
    seen: Observation, experiment: Experiment, plan: TagPlan
) -> Iterator[tuple[SightingKind, str]]:
    features = experiment.definition.features
    subjects = {
        feature: variant_subject(experiment, feature, variant)
        for feature, variant in seen.variants.items()
        if feature in features and variant in features[feature].variants
    }
    found = {*seen.found, seen.subject if seen.fact == "reached" else ""}
    yield from (("found", selector) for selector in plan.watched if selector in found)
    if seen.fact == "shown":
        yield from (("previewed" if seen.preview else "shown", s) for s in subjects.values())
    elif seen.fact == "threw":
        yield from (("threw", subject) for subject in subjects.values())
    elif seen.fact == "failed" and seen.subject in subjects:
        yield "failed", subjects[seen.subject]
    elif seen.fact == "checked":
        yield from (("missing", s) for s in _expected(seen, experiment, plan) if s not in found)


def _expected(seen: Observation, experiment: Experiment, plan: TagPlan) -> set[str]:
    """The selectors that should match on this page."""
    definition = experiment.definition
    # A feature without a selector may be left to the page's own code, or to a server's.
    optional = seen.listening or not (definition.paths or plan.coded)
    features = {
        definition.selector_of(name)
        for name, feature in definition.features.items()
        if name in seen.variants and (feature.selector or not optional)
    }
    goals = {goal.click or goal.submit for goal in definition.goals}
    return {selector for selector in plan.watched if selector in features | goals}
