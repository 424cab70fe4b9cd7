"""The visits that a batch of visitors would get if all were new: one pass of each policy."""

import os
from typing import TypeAlias

import msgspec
import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Group
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.ids import RANDOM_BYTES, visit_ids
from pagebandit.service.decide.live import Live, Step
from pagebandit.store.traffic.visits import NewVisit

Key: TypeAlias = tuple[bytes, bool]  # (visitor, keyed)
_encode = msgspec.json.encode


class Ask(Struct, frozen=True, gc=False):
    """One visitor's request for a page."""

    visitor: bytes  # hashed
    keyed: bool
    context: Context
    confirm: bool = False  # the visit counts only once its display is confirmed
    source: int | None = None  # stands for a keyless caller's network
    # Set where the group is settled already: by an earlier visit, or in a balanced batch.
    group: Group | None = None
    origin: bytes | None = None  # the visitor's first visit, if they have had one
    after: bytes | None = None  # an earlier step's visit, whose visitor is not known


def propose(
    live: Live, step: Step, asks: list[Ask], now: float, rng: np.random.Generator
) -> list[NewVisit]:
    """Each visit starts with the control page, which the holdout keeps. The other groups' pages
    are drawn together, for all members who may see the same ones."""
    ids = visit_ids(live.id, now, os.urandom(RANDOM_BYTES * len(asks)))
    new, members = [], dict[str, tuple[list[NewVisit], list[Context]]]()
    for id, ask in zip(ids, asks, strict=True):
        group = ask.group or live.group_of(ask.visitor)
        visit = NewVisit(
            id, ask.visitor, ask.keyed, ask.confirm, ask.source, ask.origin, group.name,
            group.share, 0, step.control, 1.0, step.control_probabilities,
            _encode(ask.context).decode(),
        )  # fmt: skip
        new.append(visit)
        if group.name != HOLDOUT:
            visits, contexts = members.setdefault(group.name, ([], []))
            visits.append(visit)
            contexts.append(ask.context)
    for name, (visits, contexts) in members.items():
        cache, share = live.policies[step.index, name], live.random_share((step.index, name), now)
        for allowed, rows in step.rules.split(contexts, now).items():
            picks = cache.take([contexts[row] for row in rows], allowed, share, rng)
            for row, pick in zip(rows, picks, strict=True):
                visit = visits[row]
                visit.page, visit.probability, visit.variant_probabilities = pick
                visit.policy = cache.version
    return new
