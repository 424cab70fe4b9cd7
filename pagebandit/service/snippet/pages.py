"""A decision as the tag takes it: with what to change, and for how long it may be stored."""

from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import UNCOUNTED, second_of
from pagebandit.model.times import parse_moment

# The same visitor may be let in on their next load, so their control page is not kept.
NOT_KEPT = ("outside", "crawler", "preview")


class Told(Struct, frozen=True, gc=False):
    """What `pagebandit.ready` passes to the page."""

    experiment: str
    visit: str
    visitor: str
    group: str
    variants: dict[str, str]
    values: dict[str, Any]


class TagPage(Struct, frozen=True, gc=False):
    step: str
    decision: Told
    edits: dict[str, Any]
    key: str  # the same for the same visit and changes
    rank: str | None  # of two experiments on one element, the lower is shown
    until: int  # in milliseconds since 1970


def tag_page(
    experiment: Experiment, step: str, told: Told, edits: dict[str, Any], now: float
) -> TagPage:
    visit, counted = told.visit, told.visit != UNCOUNTED
    begun = second_of(bytes.fromhex(visit)) if counted else now
    dates = [parse_moment(r.until, end_of_day=True) for r in experiment.definition.rules if r.until]
    coming = [date for date in (experiment.ends, *dates) if date > now]
    until = 0 if told.group in NOT_KEPT else min([begun + experiment.attribution_window, *coming])
    key = blake2b(msgspec.json.encode((visit, told.variants, edits)), digest_size=6).hexdigest()
    # The older visit goes first. The random end of its id breaks a tie, so no variant has a say.
    rank = visit[:8] + visit[14:] if counted else None
    return TagPage(step, told, edits, key, rank, int(1000 * until))
