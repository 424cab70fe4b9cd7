"""What a visitor would get. Nothing is stored or counted."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.ids import LONGEST_VISITOR, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.assignment import Placed
from pagebandit.service.decide.explanation import Explanation, explain
from pagebandit.service.decide.live import Live, Step
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import visits


class PreviewCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    visitor: Annotated[str, Meta(max_length=LONGEST_VISITOR, description="A real one's id.")] = ""
    context: dict[str, Any] = {}
    step: Annotated[str | None, Meta(description="Of a funnel; by default its first.")] = None
    group: Annotated[str | None, Meta(description="By default theirs, or else the first.")] = None
    variants: Annotated[dict[str, str], Meta(description="Swapped into their page.")] = {}


class Preview(Explanation, frozen=True, kw_only=True):
    group: str  # or the experiment's state, while it is not running
    returning: bool  # this visitor already has a page, and would get it again
    allowed: bool  # the rules let this visitor see this page
    variants: dict[str, str]  # their likeliest page
    values: dict[str, Any]


async def preview(
    database: Database, live: Live, secret: bytes, call: PreviewCall, now: float
) -> Preview:
    step, context = live.step(call.step), live.experiment.context(call.context)
    names = [group.name for group in live.experiment.groups]
    if call.group not in (None, *names):
        raise Refusal(f"is not one of the experiment's groups: {', '.join(names)}", "group")
    group, stored = call.group or names[1], None
    if (state := live.entry.state_at(now)) != "running":
        group = state
    elif call.visitor and not call.group:
        visitor = visitor_hash(secret, call.visitor)
        group = live.group_of(visitor).name
        for visit in sorted(await visits.assigned(database, live.id, [visitor]), key=_keyed):
            if visit.group in names and visit.definition <= live.experiment.version:
                group = visit.group
                if visit.step == step.index:
                    stored = step.still_allowed(visit.page, context, now)
    page = bytearray(stored or _likeliest(live, step, group, context, now))
    for feature, variant in call.variants.items():
        slot, page[slot] = step.experiment.slots(feature, variant, "variants")
    variants, values = step.describe(bytes(page))
    return Preview(
        **asdict(explain(Placed(None, group, bytes(page), context, live, step), now)),
        group=group,
        returning=stored is not None,
        allowed=step.still_allowed(bytes(page), context, now) is not None,
        variants=variants,
        values=values,
    )


def _keyed(visit: visits.Assigned) -> bool:
    return visit.keyed


def _likeliest(live: Live, step: Step, group: str, context: Context, now: float) -> bytes:
    if (step.index, group) not in live.policies:
        return step.control if group == HOLDOUT else live.page_for_all(step, context, now)
    menu = live.menu((step.index, group), [context], step.rules.allowed(context, now), now)
    pages, counts = np.unique(menu.pages[0], axis=0, return_counts=True)
    return bytes(pages[counts.argmax()].astype(np.uint8))
