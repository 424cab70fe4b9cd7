"""What a user writes in an experiment file, and the limits on it."""

import math
import re
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from pagebandit.model.experiment import targeting
from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.experiment.context import Kind
from pagebandit.model.experiment.element_edits import edits_of
from pagebandit.model.experiment.exploration import Exploration
from pagebandit.model.experiment.groups import LEARNER, GroupSection
from pagebandit.model.experiment.guardrails import Guardrail
from pagebandit.model.experiment.section import Section, check_name, convert
from pagebandit.model.experiment.targeting import Goal, Paths, Redirect, Selector
from pagebandit.model.experiment.toml import parse_toml
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_duration, parse_moment

MOST_BYTES = 1_000_000
MOST_FEATURES = 20
MOST_VARIANTS = 50  # of one feature
MOST_VARIANTS_IN_ALL = 200
MOST_FIELDS = 30
MOST_RULES = 100
MOST_SEGMENTS = 20
MOST_STEPS = 5
DEEPEST_VALUE = 10
LONGEST_NOTES = 20_000
EXPERIMENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
DEFAULT_SITE = "default"
DISPLAY = "display"  # the event that confirms a visit

Aim: TypeAlias = Literal["earn", "balanced", "learn"]
Holdout: TypeAlias = Annotated[float, Meta(ge=0, lt=1)] | Literal["auto"]
# What one unit of another currency is worth in the experiment's own.
ExchangeRate: TypeAlias = Annotated[float, Meta(gt=0, le=1e7)]
Selection: TypeAlias = dict[str, str | list[str]]  # variant names by feature name


class FeatureSection(Section, frozen=True):
    variants: dict[str, Any]
    control: str | None = None
    step: str | None = None  # by default the first
    selector: Selector | None = None  # by default, elements with `data-pagebandit="NAME"`


class Rule(Section, frozen=True):
    """Either a combination to `forbid`, or a `variant` and its limits."""

    forbid: Selection | None = None
    variant: dict[str, str] | None = None
    only: Conditions = {}
    start: str | None = msgspec.field(default=None, name="from")
    until: str | None = None
    min_share: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Definition(Section, frozen=True):
    name: str
    features: dict[str, FeatureSection]
    site: str = DEFAULT_SITE
    delay: str = "15m"
    aim: Aim = "balanced"
    holdout: Holdout | None = None  # None if the file omits it; see `Experiment.usual_holdout`.
    audience: Conditions = {}
    traffic: Annotated[float, Meta(ge=0, le=1)] = 1.0
    goal: str = "conversion"
    optimize: Literal["conversions", "revenue"] = "conversions"
    currency: str | None = None
    exchange_rates: Annotated[dict[str, ExchangeRate], Meta(max_length=200)] = {}
    outcome_window: str | None = None
    attribution_window: str = "30d"
    wait_for_approval: bool = False
    trust_browser_values: bool = False
    starts: str | None = None
    ends: str | None = None
    notes: Annotated[str, Meta(max_length=LONGEST_NOTES, pattern=r"^[^\x00]*$")] = ""
    start_from: Annotated[list[str], Meta(max_length=20)] = []
    exploration: Exploration = Exploration()
    context: dict[str, Kind] = {}
    segments: Annotated[dict[str, Conditions], Meta(max_length=MOST_SEGMENTS)] = {}
    rules: Annotated[list[Rule], Meta(max_length=MOST_RULES)] = []
    steps: Annotated[list[str], Meta(max_length=MOST_STEPS)] = []
    groups: dict[str, GroupSection] = msgspec.field(
        default_factory=lambda: {LEARNER: GroupSection()}
    )
    guardrails: Annotated[dict[str, Guardrail], Meta(max_length=10)] = {}
    origins: Annotated[list[str], Meta(max_length=50)] = []
    paths: Paths | dict[str, Paths] = []  # where the snippet shows it; in a funnel, by step
    goals: Annotated[list[Goal], Meta(max_length=20)] = []
    carry: Annotated[dict[Selector, str], Meta(max_length=20)] = {}  # parameter names
    redirect: Redirect | None = None

    def selector_of(self, feature: str) -> str:
        quoted = re.sub(r'["\\]', r"\\\g<0>", feature)
        return self.features[feature].selector or f'[data-pagebandit="{quoted}"]'

    def paths_of(self, step: str | None) -> list[str]:
        return self.paths.get(step or "", []) if isinstance(self.paths, dict) else self.paths

    def worth(self, value: float | None, currency: str | None) -> float:
        """An amount in the experiment's currency; nothing, if the file has no rate for it."""
        own = currency is None or currency == self.currency
        return (value or 0.0) * (1.0 if own else self.exchange_rates.get(currency or "", 0.0))


NAMED_TABLES = {
    "features": FeatureSection,
    "context": Kind,
    "segments": Conditions,
    "groups": GroupSection,
    "guardrails": Guardrail,
    "exchange_rates": ExchangeRate,
}


def parse_definition(data: bytes) -> Definition:
    """Reads an experiment file."""
    if len(data) > MOST_BYTES:
        raise Refusal(f"an experiment file may hold at most {MOST_BYTES:,} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal("the file is not UTF-8 text; save it again with that encoding") from None
    return convert_definition(parse_toml(text))


def convert_definition(tables: dict[str, Any]) -> Definition:
    """Checks all that can be checked without the experiment's history."""
    try:
        tables = msgspec.to_builtins(tables)  # TOML's dates become text, as they are in JSON
    except RecursionError:
        raise Refusal("the experiment is nested too deeply") from None
    _check_placement(tables)
    # msgspec's errors leave out the keys of a dict, so each entry is checked under its name first.
    for section, kind in NAMED_TABLES.items():
        if isinstance(entries := tables.get(section), dict):
            for name, entry in entries.items():
                check_name(name, section)
                convert(entry, kind, f"{section}.{name}")
    definition: Definition = convert(tables, Definition)
    _check_settings(definition)
    _check_features(definition.features)
    _check_steps(definition)
    _check_targeting(definition)
    return definition


def check_experiment_name(name: str, where: str) -> None:
    if not EXPERIMENT_NAME.fullmatch(name):
        raise Refusal("use 1 to 64 letters, digits, - and _, such as spring-sale", where)


def _check_placement(tables: dict[str, Any]) -> None:
    """Refuses a setting typed below a [table], where TOML would make it a key of that table."""
    below = [
        (key, tables.get(key)) for key in ("context", "exploration", "carry", "exchange_rates")
    ]
    for key in ("goals", "rules"):
        listed = tables.get(key)
        below += [(f"{key}[{i}]", t) for i, t in enumerate(listed if type(listed) is list else ())]
    for name, feature in _table(tables.get("features")).items():
        where = f"features.{name[:64]}"
        below += [(where, feature), (f"{where}.variants", _table(feature).get("variants"))]
    for where, table in below:
        for key, value in _table(table).items():
            if _is_setting(key, value) or (key == "audience" and _names_fields(value, tables)):
                raise Refusal(
                    "looks like a setting of the experiment; move it above the first [table], or "
                    "if it is none, give it another name",
                    f"{where}.{key}",
                )


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _names_fields(value: Any, tables: dict[str, Any]) -> bool:
    fields = _table(tables.get("context")) | _table(tables.get("segments"))
    return not fields.keys().isdisjoint(_table(value))


def _is_setting(key: str, value: Any) -> bool:
    if key not in Definition.__struct_fields__ or key in ("name", "site", "notes"):
        # Almost any text is valid for these three, so the key may well be a variant or a field.
        return False
    # Any text is a valid goal, but `goal = "Reach yours"` is more likely a variant.
    if key == "goal":
        return isinstance(value, str) and bool(re.fullmatch("[a-z_]+", value))
    try:
        _check_settings(
            convert({"name": "x", "features": {}, "currency": "USD", key: value}, Definition)
        )
    except Refusal:
        return False
    return value is not None and not isinstance(value, dict)


def _check_settings(definition: Definition) -> None:
    names = [("name", definition.name), ("site", definition.site)]
    names += [("start_from", name) for name in definition.start_from]
    for key, name in names:
        check_experiment_name(name, key)
    check_name(definition.goal, "goal")
    if definition.goal == DISPLAY:
        raise Refusal(f"{DISPLAY!r} is the event that confirms a visit; pick another name", "goal")
    durations = {
        "delay": definition.delay,
        "outcome_window": definition.outcome_window,
        "attribution_window": definition.attribution_window,
        "exploration.over": definition.exploration.over,
    }
    for key, text in durations.items():
        if text is not None:
            parse_duration(text, key)
    starts = 0 if definition.starts is None else parse_moment(definition.starts, "starts")
    if definition.ends is not None and starts >= parse_moment(
        definition.ends, "ends", end_of_day=True
    ):
        raise Refusal("must be before `ends`", "starts")
    _check_currencies(definition)
    if len(definition.context) > MOST_FIELDS:
        raise Refusal(f"at most {MOST_FIELDS} fields are allowed", "context")


def _check_currencies(definition: Definition) -> None:
    own, rates = definition.currency, definition.exchange_rates
    for where, code in [("currency", own), *((f"exchange_rates.{code}", code) for code in rates)]:
        if code is not None and not re.fullmatch("[A-Z]{3}", code):
            raise Refusal('use a three-letter code in capitals, such as "USD"', where)
    if own is None and (rates or definition.optimize == "revenue"):
        purpose = "beside `exchange_rates`" if rates else "to optimize revenue"
        raise Refusal(f'is required {purpose}, for instance "USD"', "currency")
    if own in rates:
        raise Refusal("is the experiment's own currency; remove it", f"exchange_rates.{own}")


def _check_features(features: dict[str, FeatureSection]) -> None:
    if not 1 <= len(features) <= MOST_FEATURES:
        raise Refusal(f"an experiment needs 1 to {MOST_FEATURES} features", "features")
    for name, feature in features.items():
        where = f"features.{name}.variants"
        if not 1 <= len(feature.variants) <= MOST_VARIANTS:
            raise Refusal(f"a feature needs 1 to {MOST_VARIANTS} variants", where)
        for variant, value in feature.variants.items():
            check_name(variant, where)
            _check_value(value, f"{where}.{variant}", DEEPEST_VALUE)
        if feature.control is not None and feature.control not in feature.variants:
            raise Refusal("must be one of the feature's variants", f"features.{name}.control")
    if sum(len(feature.variants) for feature in features.values()) > MOST_VARIANTS_IN_ALL:
        raise Refusal(f"at most {MOST_VARIANTS_IN_ALL} variants in all are allowed", "features")


def _check_steps(definition: Definition) -> None:
    steps = definition.steps
    for step in steps:
        check_name(step, "steps")
    for name, feature in definition.features.items():
        if feature.step not in (None, *steps):
            raise Refusal("must be one of the experiment's `steps`", f"features.{name}.step")
    used = {feature.step or steps[0] for feature in definition.features.values() if steps}
    if len(used) < len(steps):
        raise Refusal("each step needs a name and a feature of its own", "steps")


def _check_targeting(definition: Definition) -> None:
    for origin in definition.origins:
        targeting.check_origin(origin)
    if isinstance(definition.paths, dict) and definition.paths.keys() != set(definition.steps):
        raise Refusal("as a table, it needs an entry for each of the `steps`", "paths")
    for step in definition.steps or [""]:
        for path in definition.paths_of(step):
            targeting.check_path(path, "paths")
    for index, goal in enumerate(definition.goals):
        targeting.check_goal(goal, f"goals[{index}]")
    for parameter in definition.carry.values():
        check_name(parameter, "carry")
    for name, feature in definition.features.items():
        for variant, value in feature.variants.items() if feature.selector else ():
            edits_of(value, f"features.{name}.variants.{variant}")
    if redirect := definition.redirect:
        if redirect.feature not in definition.features:
            raise Refusal("must be one of the experiment's features", "redirect.feature")
        for variant, value in definition.features[redirect.feature].variants.items():
            targeting.check_destination(value, f"features.{redirect.feature}.variants.{variant}")


def _check_value(value: Any, where: str, depth: int) -> None:
    if isinstance(value, dict | list):
        if not depth:
            raise Refusal(f"a value may be nested at most {DEEPEST_VALUE} deep", where)
        for part in value.values() if isinstance(value, dict) else value:
            _check_value(part, where, depth - 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Refusal("a number in a value must be finite", where)
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise Refusal("this whole number is too large; put it in quotes", where)
