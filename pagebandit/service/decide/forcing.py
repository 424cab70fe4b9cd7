"""Pages that a preview forces. Nothing is stored or counted, and nothing unreleased is shown."""

import time
from contextlib import suppress
from hmac import compare_digest
from typing import Annotated
from urllib.parse import parse_qsl

from msgspec import Meta, Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.assignment import Placed
from pagebandit.service.decide.live import Live, Step
from pagebandit.store.experiments.experiments import UNRELEASED


class Forced(Struct, frozen=True, forbid_unknown_fields=True):
    """A page to show whatever the policy says. Nothing is stored or counted."""

    variants: dict[str, str] = {}
    token: Annotated[str | None, Meta(description="For a page that is not being served.")] = None


def forced_by(link: str, experiment: str) -> Forced:
    """From a preview link's query string. A link for another experiment forces no variant."""
    query = dict(parse_qsl(link.lstrip("?")))
    if query.get("pb_preview") != experiment:
        return Forced()
    variants = {key.removeprefix("pb."): v for key, v in query.items() if key.startswith("pb.")}
    return Forced(variants, query.get("pb_token"))


def previewed(
    live: Live, step: Step, context: Context, forced: Forced, secret: bytes | None
) -> Placed:
    """A keyed caller, for whom `secret` is None, may see any page, and so may a link's holder."""
    if secret is None or compare_digest(
        (forced.token or "").encode(), live.entry.preview_token(secret).encode()
    ):
        page = live.experiment.page(forced.variants, "preview.variants").tobytes()
    else:
        page = _served(live, step, context, forced.variants)
    return Placed(None, "preview", page, context, live, step)


def _served(live: Live, step: Step, context: Context, variants: dict[str, str]) -> bytes:
    """The page, if this visitor could be given it now. Every other gets the same refusal, which
    names nothing, so that it does not even tell whether a variant exists."""
    now, elsewhere = (
        time.time(),
        live.experiment.live_features.keys() - step.experiment.live_features,
    )
    own = {feature: name for feature, name in variants.items() if feature not in elsewhere}
    if (state := live.entry.state_at(now)) == "running":
        with suppress(Refusal):
            if page := step.still_allowed(step.experiment.page(own).tobytes(), context, now):
                return page
    elif state not in UNRELEASED:
        page = live.page_for_all(step, context, now)
        if own.items() <= step.describe(page)[0].items():
            return page
    raise Refusal(
        "no such page is being served; check its names, or get a link with a token from "
        "`pagebandit preview-link`",
        "preview.token",
        403,
    )
