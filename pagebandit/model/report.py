"""An experiment's report, and the tallies that it is added up from."""

from collections.abc import Iterable
from datetime import date

from msgspec import Struct

WHOLE_GROUP = -1  # in place of a feature slot


class Tally(Struct, frozen=True):
    day: int  # since 1970, in UTC
    group: str
    feature: int
    variant: int
    visits: int
    conversions: int
    value: float
    unverified: float


class Counts(Struct, frozen=True, kw_only=True):
    visits: int
    conversions: int  # visits that converted
    value: float
    unverified_value: float  # claimed by browsers


class VariantCounts(Counts, frozen=True):
    name: str
    control: bool
    retired: bool


class Report(Counts, frozen=True):
    name: str
    state: str
    version: int
    currency: str | None
    trained: int
    unmatched: int
    random_share: float
    policy: int
    groups: dict[str, Counts]
    features: dict[str, list[VariantCounts]]
    days: dict[date, Counts]


def total(tallies: Iterable[Tally]) -> Counts:
    rows = list(tallies)
    return Counts(
        visits=sum(row.visits for row in rows),
        conversions=sum(row.conversions for row in rows),
        value=round(sum(row.value for row in rows), 6),
        unverified_value=round(sum(row.unverified for row in rows), 6),
    )
