"""Groups that run head to head, each with a strategy, its options and a share of the visitors."""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from pagebandit.model.refusal import Refusal
from pagebandit.model.section import Section, check_name
from pagebandit.model.times import parse_duration

if TYPE_CHECKING:
    from pagebandit.model.experiment import Experiment

HOLDOUT, LEARNER, IMPORTED = "holdout", "learner", "imported"
RESERVED = (HOLDOUT, "paused", "shipped", "archived", "ended", IMPORTED, "crawler", "preview")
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
# What was learned under one value of these does not hold under another.
FORMATIVE = ("page", "best_of", "after", "per_segment", "goals")


class GroupSection(Section, frozen=True):
    """An option that is None has its default, which stands in the strategy's own file."""

    strategy: Strategy = "network"
    # Of the visitors outside the holdout. Groups that give none divide the rest evenly.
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
        """Checkpoints and policies carry it, and are of no use to a group that has another."""
        chosen = {key: value for key in FORMATIVE if (value := getattr(self, key)) is not None}
        told = msgspec.json.encode(chosen, order="sorted").decode() if chosen else ""
        return self.strategy + told


def shares(groups: dict[str, GroupSection]) -> dict[str, float]:
    given = [group.share for group in groups.values() if group.share]
    rest = (1 - sum(given)) / max(1, len(groups) - len(given))
    return {name: group.share or rest for name, group in groups.items()}


def check_groups(experiment: "Experiment") -> None:
    groups = experiment.definition.groups
    if not 1 <= len(groups) <= MOST_GROUPS:
        raise Refusal(f"an experiment needs 1 to {MOST_GROUPS} groups", "groups")
    for name in groups.keys() & RESERVED:
        raise Refusal("this name is reserved; pick another", f"groups.{name}")
    found = shares(groups).values()
    if min(found) <= 1e-9 or abs(sum(found) - 1) > 0.011:
        raise Refusal("the shares must add up to 1, and leave something for every group", "groups")
    for name, group in groups.items():
        _check_options(group, f"groups.{name}")
        _check_fixed(group, experiment, f"groups.{name}")
        _check_segments(group, experiment, f"groups.{name}")


def _check_options(group: GroupSection, where: str) -> None:
    own = STRATEGIES[group.strategy].options
    for key in group.__struct_fields__:
        if key not in ("strategy", "share", *own) and getattr(group, key) is not None:
            raise Refusal(
                f"is not an option of the strategy {group.strategy!r}, which has: "
                + (", ".join(own) or "none"),
                f"{where}.{key}",
            )
    if group.half_life is not None:
        parse_duration(group.half_life, f"{where}.half_life")


def _check_fixed(group: GroupSection, experiment: "Experiment", where: str) -> None:
    if group.page is not None:
        page = experiment.page(group.page, f"{where}.page")
        shown = {name: variant.name for name, variant in experiment.variants(page).items()}
        for index, rule in enumerate(experiment.definition.rules):
            barred = {f: [v] if isinstance(v, str) else v for f, v in (rule.forbid or {}).items()}
            if barred and all(shown.get(f) in variants for f, variants in barred.items()):
                raise Refusal(f"rules[{index}] forbids this page", f"{where}.page")
    if group.best_of is None:
        if group.after is not None:
            raise Refusal("needs `best_of`, the group to take the page from", f"{where}.after")
        return
    if group.page is not None:
        raise Refusal("give either `page` or `best_of`", f"{where}.best_of")
    learning = [name for name, g in experiment.definition.groups.items() if g.strategy != "fixed"]
    if group.best_of not in learning:
        raise Refusal(
            f"must name a group that is not fixed; there are: {', '.join(learning) or 'none'}",
            f"{where}.best_of",
        )


def _check_segments(group: GroupSection, experiment: "Experiment", where: str) -> None:
    definition = experiment.definition
    if not definition.segments and (group.per_segment or group.method == "segments"):
        key = "per_segment" if group.per_segment else "method"
        raise Refusal(
            "needs named segments; add a table such as [segments.mobile]", f"{where}.{key}"
        )
    if group.method == "segments" and group.clusters:
        raise Refusal("the named segments are the clusters; leave it out", f"{where}.clusters")
    if group.goals and not group.per_segment:
        raise Refusal("needs `per_segment = true`", f"{where}.goals")
    for segment, goal in (group.goals or {}).items():
        check_name(segment, f"{where}.goals")
        check_name(goal, f"{where}.goals.{segment}")
        if segment not in definition.segments:
            raise Refusal("is not declared under [segments]", f"{where}.goals.{segment}")
        if goal == "revenue" and definition.currency is None:
            raise Refusal("revenue needs the experiment's `currency`", f"{where}.goals.{segment}")
