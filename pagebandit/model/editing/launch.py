"""What the launch check asks of a draft, and how long the draft will need for an answer."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any

import msgspec

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.stats.outlook import needed
from pagebandit.model.times import DAY

LIFTS = (0.1, 0.2, 0.5)  # the sizes of gain for which the wait is told
# A day in which a leader emerges, and a day for which the last visitors' outcomes are awaited.
LEAD_TIME = 2 * DAY


def appearance(selector: str | None, value: Any) -> str:
    """Stands for what a visitor would see, so it is known before the variant has a name."""
    return blake2b(msgspec.json.encode([selector or None, value]), digest_size=8).hexdigest()


def to_preview(definition: Definition) -> dict[tuple[str, str], str]:
    """The appearances of the variants that change something, by feature and variant."""
    return {
        (feature, variant): appearance(section.selector, value)
        for feature, section in definition.features.items()
        for variant, value in section.variants.items()
        if value != {}
    }


def to_find(definition: Definition) -> dict[str, str]:
    """The selectors of the features that the tag changes, by feature."""
    redirected = definition.redirect and definition.redirect.feature
    return {
        name: definition.selector_of(name) for name in definition.features if name != redirected
    }


def goals_not_found(definition: Definition, found: Collection[str]) -> list[int]:
    """The positions of the goals whose element or page the tag has not come across."""
    targets = [goal.click or goal.submit or goal.url for goal in definition.goals]
    return [index for index, target in enumerate(targets) if target and target not in found]


def seconds_to_answer(definition: Definition, daily: float, rate: float, lift: float) -> float:
    """Until a variant with this lift is proven better than its control, four times in five.

    `daily` is the audience's visitors a day, and `rate` their conversion rate. The features are
    tested on the same visitors, so the one with the most variants sets the pace. Each of its
    variants is taken to get an even share, which is near what a leader and its control get.
    """
    variants = max(len(feature.variants) for feature in definition.features.values())
    information_per_visitor = rate / (1 - rate) / (2 * max(2, variants))
    visitors = needed(lift) / information_per_visitor
    return LEAD_TIME + DAY * visitors / (daily * definition.traffic)
