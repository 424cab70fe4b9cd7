"""What a visitor would get. Nothing is stored or counted."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from pagebandit.model.experiment.audience import audience_test
from pagebandit.model.experiment.context import Context, Value
from pagebandit.model.experiment.groups import HOLDOUT, OUTSIDE
from pagebandit.model.explain.parts import own_fields
from pagebandit.model.explain.scoring import described_context, predicts
from pagebandit.model.explain.unseen import unseen_values
from pagebandit.model.ids import LONGEST_VISITOR, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.assignment import Placed
from pagebandit.service.decide.explanation import Explanation, explain
from pagebandit.service.decide.journeys import ended
from pagebandit.service.decide.live import Live, Step
from pagebandit.store.learning import samples
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic import visits

RECENT_VISITS = 5000  # A value that none of so many had gets a warning.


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
    forced: bool  # the call swapped variants in, so this may not be the page that they would get
    text: str  # says which page this is: theirs, the likeliest or a forced one
    context: dict[str, Value]  # a real visitor's stored one, but for what the call gave
    warnings: list[str]


async def preview(
    database: Database, live: Live, secret: bytes, call: PreviewCall, now: float
) -> Preview:
    step, experiment = live.step(call.step), live.experiment
    names = [group.name for group in experiment.groups]
    if call.group not in (None, *names):
        raise Refusal(f"is not one of the experiment's groups: {', '.join(names)}", "group")
    group, theirs, warnings = call.group or names[1], [], []
    if call.visitor:
        visitor = visitor_hash(secret, call.visitor)
        assigned = sorted(await visits.assigned(database, live.id, [visitor]), key=_keyed)
        theirs = [v for v in assigned if v.group in names and v.definition <= experiment.version]
        group = call.group or (theirs[-1].group if theirs else live.group_of(visitor).name)
        warnings += ["No visitor with this id has been here."] * (not assigned)
    if (state := live.entry.state_at(now)) != "running":
        group = state
    here = [visit for visit in theirs if visit.step == step.index]
    known = await samples.context_of(database, live.id, (here or theirs)[-1].id) if theirs else ()
    fields = {field.name: slot for slot, field in own_fields(experiment).items()}
    sent = {name: known[slot] for name, slot in fields.items() if slot < len(known)}
    sent |= {name: value for name, value in call.context.items() if value is not None}
    context = described_context(experiment, sent)
    recent = await samples.latest_contexts(database, live.id, step.index, RECENT_VISITS)

    stored = None
    if state == "running" and not call.group:
        if here and not await ended(database, live, here[-1:]):
            stored = step.still_allowed(here[-1].page, context, now)
        elif not theirs and not _enters(live, secret, call.visitor, context):
            group = OUTSIDE
    page = bytearray(stored or _likeliest(live, step, group, context, now))
    for feature, variant in call.variants.items():
        slot, page[slot] = step.experiment.slots(feature, variant, "variants")
    variants, values = step.describe(bytes(page))
    explanation = explain(Placed(None, group, bytes(page), context, live, step), now)
    served = [own.policy.policy for (at, _), own in live.policies.items() if at == step.index]
    if not any(predicts(policy, step.experiment) for policy in served):
        # A model that has learned nothing would give its prior, which is no rate of this page.
        explanation = replace(explanation, rates=None, rate=None, spend=None)
    return Preview(
        **asdict(explanation),
        group=group,
        returning=stored is not None,
        allowed=step.still_allowed(bytes(page), context, now) is not None,
        variants=variants,
        values=values,
        forced=bool(call.variants),
        text=_caption(bool(call.variants), stored is not None, group, state),
        context={name: context[slot] for name, slot in fields.items()},
        warnings=warnings + unseen_values(experiment, context, recent),
    )


def _enters(live: Live, secret: bytes, visitor: str, context: Context) -> bool:
    """`traffic` goes by a visitor's id, so without one only the audience can be told."""
    if visitor and live.admits:
        return live.admits(visitor_hash(secret, visitor), context)
    return audience_test(live.experiment)(context)


def _caption(forced: bool, returning: bool, group: str, state: str) -> str:
    if forced:
        return "You forced this page. It need not be the one that this visitor would get."
    if state != "running":
        return f"Everyone gets this page while the experiment is not running: it is {state}."
    if group == OUTSIDE:
        return "They are outside the audience or the share of traffic, so they see your original."
    if group == HOLDOUT:
        return "They are among the few who always see your original page, for comparison."
    if returning:
        return "They have been here, and keep their page."
    return "This is the page that a new visitor like this would most likely get."


def _keyed(visit: visits.Assigned) -> bool:
    return visit.keyed


def _likeliest(live: Live, step: Step, group: str, context: Context, now: float) -> bytes:
    if (step.index, group) not in live.policies:
        return step.control if group == HOLDOUT else live.page_for_all(step, context, now)
    menu = live.menu((step.index, group), [context], step.rules.allowed(context, now), now)
    pages, counts = np.unique(menu.pages[0], axis=0, return_counts=True)
    return bytes(pages[counts.argmax()].astype(np.uint8))
