"""What a report holds. Moments are seconds since 1970, days are UTC days, and 0.12 means 12%."""

from datetime import date
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from pagebandit.model.experiment.conditions import Conditions

# "waiting": too little data for an interval. "unclear": the interval holds zero.
Verdict: TypeAlias = Literal["waiting", "unclear", "higher", "lower"]
Metric: TypeAlias = Literal["conversions", "revenue"]
# "original": the control is proven best. "alike": no variant is likely to prove better than it.
AnswerStatus: TypeAlias = Literal["early", "open", "winner", "original", "alike", "depends"]
Action: TypeAlias = Literal["wait", "ship", "keep", "rethink", "stop"]


class Filters(Struct, frozen=True, forbid_unknown_fields=True):
    """Which visits a report is about, and what it ranks by. Both days are included."""

    first: date | None = msgspec.field(default=None, name="from")
    last: date | None = msgspec.field(default=None, name="to")
    segment: Annotated[str, Meta(max_length=200)] | None = None
    measure: Metric | None = None  # by default, what the experiment optimizes


class Interval(Struct, frozen=True):
    """A 95% interval that holds however often it is looked at. All three are None, or none is."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


class Lift(Interval, frozen=True):
    """A relative difference from a baseline: the holdout, a control, or another group."""

    verdict: Verdict = "waiting"
    reason: str | None = None  # why there is no estimate
    rate: float | None = None  # per visitor, weighted
    baseline: float | None = None
    extra: Interval = Interval()  # conversions or money gained so far, over the baseline


class Outlook(Struct, frozen=True):
    """What it will take to get a verdict."""

    detectable: float | None  # the smallest lift that the settled visits could show
    target: float  # the lift that the waits are for
    wait: float | None  # seconds, at the recent traffic
    better_holdout: float | None
    better_wait: float | None
    text: str


class Favourite(Struct, frozen=True):
    """Some visitors, and the variant that is best for them."""

    who: str  # such as "source is ads"
    conditions: Conditions | None  # None for all who are in no other
    share: float
    variant: str


class Answer(Struct, frozen=True):
    """Where one feature stands."""

    status: AnswerStatus
    text: str
    leader: str | None  # the variant with the largest effect and the best chance
    wait: float | None  # the seconds until an open question should be settled, at today's traffic
    favourites: list[Favourite]  # where it depends on the visitor; they do not overlap


class Next(Struct, frozen=True):
    """What to do now, and why."""

    action: Action = "wait"
    text: str = ""
    page_lift: Lift | None = None  # of showing everyone the best page, over the control page
    gives_up: float | None = None  # the share of what personalising earns that shipping would lose
    wait: float | None = None  # the seconds until it is worth looking again
    retire: dict[str, list[str]] = {}  # variants, by feature
    rework: list[str] = []  # the features in which a new idea would matter most


class Counts(Struct, frozen=True, kw_only=True):
    """Raw: not corrected for who was shown what, or when."""

    visits: int
    conversions: int  # visits that converted
    value: float
    unverified_value: float  # claimed by browsers


class VariantReport(Counts, frozen=True, kw_only=True):
    """Its counts leave out the holdout."""

    name: str
    content: Any  # the text, image or other value that it shows
    slot: int
    control: bool
    retired: bool
    effect: Lift | None  # on conversions, against the control; None for the control
    revenue_effect: Lift | None
    chance_best: float | None  # by the report's `measure`
    shares: list[float | None]  # of the feature's traffic, for each point of the timeline


class Outlier(Struct, frozen=True):
    value: float
    orders: int


class Box(Struct, frozen=True):
    """Order values. The whiskers reach the smallest, and the largest that is not an outlier."""

    orders: int
    mean: float
    low: float
    q1: float
    median: float
    q3: float
    high: float
    p90: float
    p99: float
    outlier_orders: int
    outliers: list[Outlier]  # the largest few


class GroupReport(Counts, frozen=True, kw_only=True):
    strategy: str | None  # None for a group that has been removed
    share: float
    visitors: int
    orders: Box | None


class Comparison(Struct, frozen=True):
    group: str
    against: str
    lift: Lift
    revenue_lift: Lift


class EventReport(Struct, frozen=True):
    """An event other than the goal."""

    name: str
    visitors: int
    lift: Lift  # within the outcome window
    so_far: Lift  # without waiting for it; guardrails go by this
    guardrail: Literal["more", "fewer"] | None  # which way is worse
    pauses: bool
    breached: bool


class StepReport(Counts, frozen=True, kw_only=True):
    """Its conversions are final outcomes, whichever step they were sent for."""

    name: str
    features: list[str]
    groups: dict[str, Counts]


class Point(Struct, frozen=True):
    """One period. Counts are its own; lifts are over all the periods up to its end."""

    at: float  # its start
    visits: int
    conversions: int
    lift: Interval
    revenue_lift: Interval


class SchedulePoint(Struct, frozen=True):
    at: float
    share: float  # of visitors who get a random page, by the schedule
    future: bool


class LagBin(Struct, frozen=True):
    up_to: float  # seconds from the visit to its first conversion
    label: str
    conversions: int


class Lags(Struct, frozen=True):
    bins: list[LagBin]
    median: float | None  # This and `p95` are the upper edges of the bins that hold them.
    p95: float | None
    after_delay: float | None  # shares of the conversions
    after_window: float | None


FaultKind: TypeAlias = Literal[
    "selector", "goal", "variant", "errors", "origin", "overlap", "macro", "old_tag"
]


class Fault(Struct, frozen=True):
    kind: FaultKind
    subject: str  # a selector, `FEATURE=VARIANT`, an origin, an experiment or a parameter
    count: int  # page loads, or postbacks
    last: float
    advice: str


class Check(Struct, frozen=True):
    name: str  # such as "sample_ratio", or "guardrail:EVENT"
    title: str
    ok: bool
    message: str  # what was found and, in an alert, what to do


class SourceVerdict(Struct, frozen=True):
    """A keyless address that the trainer has set aside, or that it doubts but still counts."""

    source: int
    state: Literal["set_aside", "doubted"]
    evidence: str
    at: float
    exclusion: int  # the number with which `pagebandit include` trusts it for good


class SegmentReport(Struct, frozen=True):
    """Over all days, whatever the filters."""

    name: str  # as the filter takes it: a named segment, or "field=value"
    named: bool
    visits: int
    conversions: int
    lift: Lift  # in the report's `measure`
    best_page: dict[str, str] | None  # everyone's, unless it `differs`
    differs: bool  # another page is shown to be better here


class Overview(Counts, frozen=True, kw_only=True):
    name: str
    site: str
    state: str
    currency: str | None
    optimize: str
    created: float
    lift: Lift
    revenue_lift: Lift
    alerts: list[Check]
    recent_visits: list[int]  # on each of the last 14 days, today last


class Report(Counts, frozen=True, kw_only=True):
    name: str
    state: str
    version: int
    currency: str | None
    optimize: str
    filters: Filters
    measure: Metric  # what every leader, chance, best page and sentence goes by
    summary: str  # did it earn anything, in plain words
    advice: str  # the same as `next.text`
    next: Next
    answers: dict[str, Answer]  # by feature
    evidence_cost: float  # conversions that were lost by showing the control, in order to measure
    visitors: int
    settled: int  # visitors whose outcome window has closed; lifts are made from these
    outcome_window: float  # seconds
    delay: float
    lift: Lift
    revenue_lift: Lift
    revenue_lift_without_outliers: Lift | None  # None where there are none
    outlier_above: float | None
    outlook: Outlook | None  # None once there is a verdict
    best_page: dict[str, str] | None
    features: dict[str, list[VariantReport]]
    groups: dict[str, GroupReport]
    comparisons: list[Comparison]  # each pair of groups, where several run head to head
    steps: list[StepReport]  # empty unless it is a funnel
    events: list[EventReport]
    segments: list[SegmentReport]
    period: int  # seconds between the points of the timeline
    timeline: list[Point]
    days: dict[date, Counts]
    exploration: list[SchedulePoint]
    lags: Lags
    # These are about the whole experiment, whatever the filters.
    health: list[Check]
    faults: list[Fault]
    left_out: dict[str, int]  # visits that no statistic uses, by reason
    refused: dict[str, int]  # sales, by cause
    no_rate: dict[str, int]  # sales whose value is left out, by currency
    sources: list[SourceVerdict]  # the latest first
    losses: list[str]  # the four fields above in plain words, with what to do
    trained: int
    unmatched: int
    random_share: float
    policy: int
