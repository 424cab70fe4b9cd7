"""What the analysis of an experiment's visits found. `trainer/insights/` works it out.

A lift is relative: 0.25 means a quarter more conversions. None means "not enough visits yet".
Every description is plain text, and may quote what callers sent as context.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.formatting import Bounded

EVERYONE = "everyone"
Advice: TypeAlias = Literal["keep", "switch", "split", "wait"]


class Estimate(Struct, frozen=True):
    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, found: Bounded | None) -> "Estimate | None":
        if found is None or found.estimate is None or found.low is None or found.high is None:
            return None
        return cls(found.estimate, found.low, found.high)


class HoldoutComparison(Struct, frozen=True):
    """Some visitors outside the holdout, against their like inside it."""

    who: str
    visits: int
    conversions: int
    holdout_visits: int
    holdout_conversions: int
    lift: Estimate | None


class Verdict(Struct, frozen=True):
    advice: Advice
    reason: str  # a sentence that gives the evidence
    evidence: HoldoutComparison
    part: HoldoutComparison | None = None  # of a split: for whom it works
    rest: HoldoutComparison | None = None  # and the segment's other visitors


class Cell(Struct, frozen=True):
    """One variant in one segment, against the other variants of its feature."""

    feature: str
    variant: str
    visits: int
    lift: Estimate | None
    differs: bool  # from its lift elsewhere, beyond doubt; any other contrast may be chance
    effect: Estimate | None = None  # against the control, as in a report
    best: bool = False  # it leads its feature in this segment


class Variety(Struct, frozen=True):
    """What a segment's latest visitors outside the holdout saw.

    An effective number is how many evenly shown options would be as varied: 1 is a filter bubble.
    """

    visits: int
    pages: float  # the effective number
    pages_at_first: float  # the same for as many of its earliest visitors
    variants: dict[str, float]  # the effective number, by feature
    shares: dict[str, dict[str, float]]  # by feature, then by variant
    top_page: dict[str, str]
    top_share: float


class Segment(Struct, frozen=True):
    name: str  # of a discovered one, its description
    kind: Literal["everyone", "named", "discovered"]
    description: str
    conditions: Conditions  # as under `[segments.NAME]`
    visits: int  # among those analysed
    share: float
    rate: float | None
    verdict: Verdict | None  # None after a funnel's first step, where the holdout is not alike
    cells: list[Cell]  # its row of the heat map; every row has the same columns
    variety: Variety | None


class FoundRule(Struct, frozen=True):
    """IF the conditions hold THEN the variant is its feature's best. No two overlap."""

    text: str  # the whole rule, as a sentence
    description: str  # of the conditions
    conditions: Conditions
    feature: str
    variant: str
    share: float  # of all visitors
    checked_on: int  # visits that meet the conditions
    lift: Estimate | None  # over the feature's other variants
    lift_elsewhere: Estimate | None
    p_value: float | None = None  # of the feature's strongest finding; None if a report showed it


class FieldWeight(Struct, frozen=True):
    """A field's share of the evidence for what was confirmed; 0 if it is in no finding."""

    field: str
    choice: float  # for which variant works
    rate: float  # for who converts


class Pair(Struct, frozen=True):
    """Two variants of different features: a cell of the heat map, and if `found`, an edge."""

    feature: str
    variant: str
    other_feature: str
    other_variant: str
    visits: int  # that showed both
    synergy: float | None  # the lift in one's odds ratio when the other is shown; below 0, a clash
    found: bool  # beyond doubt; any other synergy may be chance


class Reach(Struct, frozen=True):
    """What the visits could show of a typical rule or pair. A smaller one may be there unseen."""

    text: str
    odds_ratio: float | None = None  # the smallest that would be found four times in five
    random_pages: int | None = None  # how many more it takes to bring that down to 1.5


class Bin(Struct, frozen=True):
    visits: int
    predicted: float
    observed: Estimate


class Calibration(Struct, frozen=True):
    """Scores against outcomes, each visit scored by a policy that was published before it."""

    visits: int
    rate: list[Bin]  # from the lowest scores to the highest
    spend: list[Bin]  # empty until orders have values
    auc: float | None  # the chance that a buyer outscores a non-buyer; 0.5 is a coin


class Insights(Struct, frozen=True):
    experiment: str
    step: str | None
    visits: int  # analysed
    conversions: int
    sampled: bool  # there were more visits than that
    segments: list[Segment]  # everyone, then the named, then the discovered
    rules: list[FoundRule]
    fields: list[FieldWeight]  # the weightiest first
    pairs: list[Pair]
    calibration: Calibration | None
    rules_reach: Reach | None  # None without a field that tells visitors apart
    pairs_reach: Reach | None  # None without two features
    measure: str = "conversions"  # of the lifts, the heat map and the rules
    version: int = 0  # of the experiment, and the visits that it had learned from, at the time
    trained: int = 0


class Analysis(Struct, frozen=True):
    """A job's state, and its latest result, which stays while the next is being computed."""

    state: Literal["none", "waiting", "running", "done", "failed"]
    trainer_running: bool  # if not, a waiting job goes on waiting
    computed: float | None = None  # when `insights` was, in seconds since 1970
    error: str | None = None
    insights: Insights | None = None


class Score(Struct, frozen=True):
    variants: dict[str, str]  # the page that it is for
    rate: float  # the chance to convert
    spend: float | None  # expected revenue; None until an order has had a value


class Contribution(Struct, frozen=True):
    field: str
    value: str | float | bool | None
    to_output: float  # in log-odds
    to_advantage: float


class Combination(Struct, frozen=True):
    """Two fields that the network reads together. What it adds is within their contributions."""

    description: str  # of the values that it treats like this visitor's
    share: float  # of recent visitors
    to_output: float
    to_advantage: float


class Unit(Struct, frozen=True):
    unit: int
    activation: float  # from -1 to 1
    usual: float  # its mean over recent visitors
    fired: bool  # far from the usual
    responds_to: list[str]  # such as "up when source is ads", the strongest first


class Why(Struct, frozen=True):
    """Why one visitor gets a page. Both sums are exact, in log-odds:

    usual_output + every `to_output` = output, and likewise for the advantage over the control page.
    """

    text: str  # the gist, in words that need no explaining
    score: Score
    control_rate: float
    output: float
    usual_output: float  # of this page, over recent visitors
    advantage: float
    usual_advantage: float
    contributions: list[Contribution]  # the largest first
    combinations: list[Combination]
    units: list[Unit]  # the furthest from usual first; none if the hidden layer is not in use
