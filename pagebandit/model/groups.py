"""Groups that run head to head, each with a strategy and a share of the visitors."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from pagebandit.model.refusal import Refusal
from pagebandit.model.section import Section

if TYPE_CHECKING:
    from pagebandit.model.experiment import Experiment

HOLDOUT, LEARNER = "holdout", "learner"
RESERVED = (HOLDOUT, "paused", "shipped", "archived", "ended", "imported", "crawler", "preview")
MOST_GROUPS = 8


class GroupSection(Section, frozen=True):
    strategy: Literal["network"] = "network"
    # Of the visitors outside the holdout. Groups that give none divide the rest evenly.
    share: Annotated[float, Meta(gt=0, le=1)] | None = None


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
