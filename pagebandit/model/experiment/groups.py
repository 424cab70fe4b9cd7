"""Groups that run head to head, each with a strategy, its options and a share of the visitors."""

from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from pagebandit.model.experiment.section import Section

HOLDOUT, LEARNER, IMPORTED = "holdout", "learner", "imported"
OUTSIDE = "outside"  # answered to a visitor whom `audience` or `traffic` keeps out
NOT_RUNNING = ("draft", "scheduled", "paused", "shipped", "archived", "ended")
RESERVED = (HOLDOUT, *NOT_RUNNING, IMPORTED, OUTSIDE, "crawler", "preview")
MOST_GROUPS = 8

Strategy: TypeAlias = Literal[
    "network", "fixed", "even", "ab", "thompson", "genetic", "clusters", "svr", "svm"
]
Method: TypeAlias = Literal["kmeans", "fuzzy", "hierarchical", "tree", "gas", "segments"]


class About(msgspec.Struct, frozen=True):
    summary: str
    options: tuple[str, ...] = ()


STRATEGIES: dict[Strategy, About] = {
    "network": About("a neural network that picks a page for each visitor"),
    "fixed": About("one page for everyone", ("page", "best_of", "after")),
    "even": About("an even split over all pages"),
    "ab": About(
        "an A/B test per feature that ships each winner", ("confidence", "lift", "explore")
    ),
    "thompson": About("Thompson sampling per feature", ("per_segment",)),
    "genetic": About(
        "a population of pages that evolves",
        ("population", "mutation", "per_segment", "goals", "explore"),
    ),
    "clusters": About(
        "the best page for each cluster of visitors", ("method", "clusters", "half_life", "explore")
    ),
    "svr": About("a support-vector regressor of each variant's yield", ("explore",)),
    "svm": About("a support-vector classifier from visitor to best variant", ("explore",)),
}
# Changing any of these options makes what the group has learned invalid.
FORMATIVE = ("page", "best_of", "after", "per_segment", "goals")


class GroupSection(Section, frozen=True):
    """An option that is None has its default, which stands in the strategy's own file."""

    strategy: Strategy = "network"
    # This is a share of the visitors outside the holdout. Groups without one divide the rest
    # evenly.
    share: Annotated[float, Meta(gt=0, le=1)] | None = None
    explore: Annotated[float, Meta(ge=0.001, le=1)] | None = None  # the least random share
    page: dict[str, str] | None = None
    best_of: str | None = None
    after: Annotated[int, Meta(ge=0, le=10**12)] | None = None
    confidence: Annotated[float, Meta(ge=0.5, le=0.9999)] | None = None
    lift: Annotated[float, Meta(ge=0.001, le=10)] | None = None
    per_segment: bool | None = None
    population: Annotated[int, Meta(ge=4, le=64)] | None = None
    mutation: Annotated[float, Meta(gt=0, le=1)] | None = None
    goals: dict[str, str] | None = None  # by segment: "conversions", "revenue" or an event
    method: Method | None = None
    clusters: Annotated[int, Meta(ge=2, le=32)] | None = None
    half_life: str | None = None

    @property
    def identity(self) -> str:
        """Names the strategy and its `FORMATIVE` options.

        Checkpoints and policies store it, so that one made under other options is not used.
        """
        chosen = {key: value for key in FORMATIVE if (value := getattr(self, key)) is not None}
        told = msgspec.json.encode(chosen, order="sorted").decode() if chosen else ""
        return self.strategy + told


def shares(groups: dict[str, GroupSection]) -> dict[str, float]:
    given = [group.share for group in groups.values() if group.share]
    rest = (1 - sum(given)) / max(1, len(groups) - len(given))
    return {name: group.share or rest for name, group in groups.items()}
