"""Checks an experiment's groups against its features, rules and segments."""

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import (
    MOST_GROUPS,
    RESERVED,
    STRATEGIES,
    GroupSection,
    shares,
)
from pagebandit.model.experiment.section import check_name
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_duration


def check_groups(experiment: Experiment) -> None:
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


def _check_fixed(group: GroupSection, experiment: Experiment, where: str) -> None:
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


def _check_segments(group: GroupSection, experiment: Experiment, where: str) -> None:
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
