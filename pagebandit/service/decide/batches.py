"""Pages for a whole list of recipients at once, as for an e-mail."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.context import CLEANERS, Context, Value, category, number
from pagebandit.model.experiment.experiment import Experiment, Group
from pagebandit.model.ids import LONGEST_VISITOR, UNCOUNTED, visitor_hash
from pagebandit.model.policy.balance import Level, balance, divide, stratify
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.decisions import Decisions
from pagebandit.service.decide.live import Live
from pagebandit.service.decide.proposals import Ask

MOST_BALANCED = 10
AT_ONCE = 2000  # recipients in one statement; other requests get their turn between two
LANES = 2  # while Postgres stores one part, the next is being made


class Assignment(Struct, frozen=True, gc=False):
    visitor: str
    visit: str
    group: str
    variants: dict[str, str]


class Batch(Struct, frozen=True):
    assignments: list[Assignment]  # in the order of the recipients
    values: dict[str, dict[str, Any]]  # by feature and variant
    groups: dict[str, int]
    balance: list[Level]


class Roster:
    """The recipients, checked and cleaned. Nothing is stored until all of them are."""

    def __init__(self, experiment: Experiment, balanced: Iterable[str]) -> None:
        self._experiment = experiment
        self.visitors: list[str] = []
        self.contexts: dict[str, Context] = {}  # a visitor listed twice keeps their first context
        self.balanced: dict[str, list[Value]] = {field: [] for field in balanced}
        self._shared: dict[Any, Any] = {}  # equal contexts share their memory
        if len(self.balanced) > MOST_BALANCED:
            raise Refusal(f"at most {MOST_BALANCED} fields can be balanced", "balance")

    async def read(
        self,
        recipients: Iterable[tuple[Any, Mapping[str, Any]]],
        place: Callable[[int], str | None],
    ) -> None:
        """`place` says where the recipient at a position is, for an error."""
        try:
            for visitor, sent in recipients:
                self._add("" if visitor is None else str(visitor), sent)
                if len(self.visitors) % AT_ONCE == 0:
                    await asyncio.sleep(0)
        except Refusal as refusal:
            raise Refusal(str(refusal), place(len(self.visitors))) from None
        if not self.visitors:
            raise Refusal("there are none", "recipients")
        for field, values in self.balanced.items():
            if all(value is None for value in values):
                raise Refusal(f"no recipient has a value for {field[:64]!r}", "balance")
            if field not in self._experiment.definition.context:
                # An undeclared field has no kind, so it counts as a number if all its values are.
                with suppress(Refusal):
                    values[:] = [number(value, field) for value in values]

    def _add(self, visitor: str, sent: Mapping[str, Any]) -> None:
        if not 0 < len(visitor) <= LONGEST_VISITOR:
            raise Refusal(f"needs 1 to {LONGEST_VISITOR} characters", "visitor")
        if visitor not in self.contexts:
            context = self._experiment.context(sent)
            self.contexts[visitor] = self._shared.setdefault(context, context)
            kinds = self._experiment.definition.context
            for field, values in self.balanced.items():
                clean = CLEANERS[kinds[field]] if field in kinds else category
                values.append(clean(sent.get(field), field))
        self.visitors.append(visitor)


async def assign(
    decisions: Decisions, live: Live, secret: bytes, roster: Roster, step: str | None, confirm: bool
) -> Batch:
    """A recipient who already has a page keeps it, so a batch that failed can be sent again."""
    index, visitors = live.step(step).index, list(roster.contexts)
    strata = {field: stratify(values) for field, values in roster.balanced.items()}
    groups: list[Group | None] = [None] * len(visitors)
    if strata:
        all_groups = live.groups
        shares, columns = [group.share for group in all_groups], list(strata.values())
        if admits := live.admits:
            # Those who enter are a stratum of their own, so the balance is exact among them.
            entering = [admits(visitor_hash(secret, v), roster.contexts[v]) for v in visitors]
            columns.insert(0, stratify(entering))
        drawn = divide(columns, shares, np.random.default_rng())
        groups = [all_groups[group] for group in drawn.tolist()]
    given: dict[str, Assignment] = {}
    values: dict[str, dict[str, Any]] = {}
    starts = iter(range(0, len(visitors), AT_ONCE))

    async def lane() -> None:
        for start in starts:
            part = visitors[start : start + AT_ONCE]
            asks = [
                Ask(visitor_hash(secret, v), True, roster.contexts[v], confirm, group=group)
                for v, group in zip(part, groups[start : start + AT_ONCE], strict=True)
            ]
            answers = await decisions.place(live.id, index, asks)
            for visitor, placed in zip(part, answers, strict=True):
                visit = placed.id.hex() if placed.id else UNCOUNTED
                variants, shown = placed.step.describe(placed.page)
                given[visitor] = Assignment(visitor, visit, placed.group, variants)
                for feature, variant in variants.items():
                    values.setdefault(feature, {})[variant] = shown[feature]

    await asyncio.gather(*(lane() for _ in range(LANES)))
    members = [given[visitor].group for visitor in visitors]
    return Batch(
        [given[visitor] for visitor in roster.visitors],
        values,
        dict(sorted(Counter(members).items())),
        balance(strata, members),
    )
