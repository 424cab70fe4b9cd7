"""An experiment's rules, compiled: which pages may this visitor see now?

No rule may touch the control page, which the holdout sees and a pause falls back to. So some page
is always left, for every context and date.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.allowed import Allowed, Block
from pagebandit.model.experiment.conditions import compile_conditions
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.definition import Rule, Selection
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_moment

# Combinations of tied features are listed, which keeps probabilities exact and costs time per draw.
MOST_TIED_COMBINATIONS = 10_000
MOST_MINIMUM_SHARES = 10  # each costs one more search per decision


class Limit(Struct, frozen=True):
    """A variant that is shown only to some visitors, or only for a time."""

    feature: int
    variant: int
    suits: Callable[[Context], bool]
    start: float
    end: float


class Rules:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._forbidden: list[dict[int, list[int]]] = []  # variant slots by feature slot
        self._limits: list[Limit] = []
        self._minimums: dict[tuple[int, int], float] = {}
        for index, rule in enumerate(experiment.definition.rules):
            where = f"rules[{index}]"
            if rule.forbid and rule == Rule(forbid=rule.forbid):
                self._forbid(rule.forbid, f"{where}.forbid")
            elif rule.forbid is None and rule.variant and rule != Rule(variant=rule.variant):
                self._limit(rule, where)
            else:
                raise Refusal(
                    "a rule has either `forbid` alone, or a `variant` with `only`, `from`, `until` "
                    "or `min_share`",
                    where,
                )
        self._blocks = [self._block(features) for features in self._tied_features()]
        self._without = lru_cache(maxsize=256)(self._build)
        self.widest = self._without(())  # what some visitor may see at some time
        self._check_minimums()

    def allowed(self, context: Context, now: float) -> Allowed:
        """The pages that this visitor may see now.

        Visitors who may see the same pages get the same object, so it can key a cache.
        """
        if not self._limits:
            return self.widest
        barred = [
            (limit.feature, limit.variant)
            for limit in self._limits
            if not (limit.start <= now < limit.end and limit.suits(context))
        ]
        return self._without(tuple(barred))

    def split(self, contexts: Sequence[Context], now: float) -> dict[Allowed, list[int]]:
        """The positions of the contexts, by the pages that they may see."""
        if not self._limits:
            return {self.widest: list(range(len(contexts)))}
        parts: dict[Allowed, list[int]] = {}
        for position, context in enumerate(contexts):
            parts.setdefault(self.allowed(context, now), []).append(position)
        return parts

    def out_of_date(self, now: float) -> set[tuple[int, int]]:
        """The feature and variant slots that nobody may see at this time."""
        return {
            (one.feature, one.variant) for one in self._limits if not one.start <= now < one.end
        }

    def _forbid(self, selection: Selection, where: str) -> None:
        combination: dict[int, list[int]] = {}
        for name, variants in selection.items():
            if not variants:
                raise Refusal("name at least one variant", f"{where}.{name}")
            for variant in [variants] if isinstance(variants, str) else variants:
                feature, slot = self._experiment.slots(name, variant, where)
                combination.setdefault(feature, []).append(slot)
        if all(self._experiment.control[f] in slots for f, slots in combination.items()):
            raise Refusal(
                "forbids the control page, which would leave no page for the holdout or a pause; "
                "change the rule, or name another `control`",
                where,
            )
        self._forbidden.append(combination)

    def _limit(self, rule: Rule, where: str) -> None:
        start = parse_moment(rule.start, f"{where}.from") if rule.start else -math.inf
        end = (
            parse_moment(rule.until, f"{where}.until", end_of_day=True) if rule.until else math.inf
        )
        if start >= end:
            raise Refusal("`from` must be before `until`", where)
        suits = compile_conditions(rule.only, self._experiment.live_fields, f"{where}.only")
        for name, variant in (rule.variant or {}).items():
            feature, slot = self._experiment.slots(name, variant, f"{where}.variant")
            if rule.min_share:
                self._minimums[feature, slot] = rule.min_share
            if rule.only or rule.start or rule.until:
                if slot == self._experiment.control[feature]:
                    raise Refusal(
                        f"{variant!r} is the control of {name}, so limiting it would leave no page "
                        "for some visitors; name another `control`",
                        where,
                    )
                self._limits.append(Limit(feature, slot, suits, start, end))

    def _tied_features(self) -> list[tuple[int, ...]]:
        sets = [{slot} for slot in range(len(self._experiment.features))]
        for combination in self._forbidden:
            tied = set().union(*(s for s in sets if s & combination.keys()))
            sets = [s for s in sets if not s & tied] + [tied]
        return sorted(tuple(sorted(features)) for features in sets)

    def _block(self, slots: tuple[int, ...]) -> Block:
        features = [self._experiment.features[slot] for slot in slots]
        live = [[f.control] if f.retired else list(f.live.values()) for f in features]
        if math.prod(map(len, live)) > MOST_TIED_COMBINATIONS:
            raise Refusal(
                f"`forbid` ties {', '.join(f.name for f in features)} together, which have over "
                f"{MOST_TIED_COMBINATIONS:,} combinations; tie fewer features or variants",
                "rules",
            )
        options = np.stack(np.meshgrid(*live, indexing="ij"), -1).reshape(-1, len(slots))
        for combination in self._forbidden:
            if combination.keys() <= set(slots):
                hits = [np.isin(options[:, slots.index(f)], v) for f, v in combination.items()]
                options = options[~np.all(hits, axis=0)]
        return Block(slots, options.astype(np.uint8))

    def _build(self, barred: tuple[tuple[int, int], ...]) -> Allowed:
        blocks = []
        for block in self._blocks:
            options = block.options
            for feature, variant in barred:
                if feature in block.features:
                    options = options[options[:, block.features.index(feature)] != variant]
            blocks.append(Block(block.features, options))
        plain = Allowed(self._experiment.sizes, tuple(blocks))
        reserved = [(share, plain.showing(*slots)) for slots, share in self._minimums.items()]
        return Allowed(plain.sizes, plain.blocks, tuple(r for r in reserved if r[1].count))

    def _check_minimums(self) -> None:
        if len(self._minimums) > MOST_MINIMUM_SHARES:
            raise Refusal(f"at most {MOST_MINIMUM_SHARES} variants may have a `min_share`", "rules")
        if sum(self._minimums.values()) > 1 + 1e-9:
            raise Refusal("the `min_share`s of all rules add up to more than 1", "rules")
        if len(self.widest.reserved) < len(self._minimums):
            raise Refusal("a variant has a `min_share`, but `forbid` leaves it no page", "rules")
