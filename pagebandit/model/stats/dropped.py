"""Why visits are left out of every statistic, why sales are refused, and which lack a rate.

To add a reason, list it here and count it with `store/experiments/dropped.py`. The report, Setup,
the metrics and the health checks follow from that.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from pagebandit.model.formatting import count_text
from pagebandit.model.stats.report import Check
from pagebandit.model.stats.tally import PULSE, Tally
from pagebandit.model.times import DAY

Kind: TypeAlias = Literal["left_out", "refused", "no_rate"]
RECENT_DAYS = 3  # UTC days, today included. Alerts go by these, so they clear after a repair.


class Reason(NamedTuple):
    text: str  # it follows "12 visits were left out:", and says what to do where anything helps
    expected: bool = False  # any amount of it is normal, so it raises no alert


LEFT_OUT = {
    "not_displayed": Reason(
        "a page was chosen, but no browser said that it was displayed. If there are many, check "
        "that the selectors match, and list the tested pages under `paths`."
    ),
    "set_aside": Reason("their source did what no shared address would, and was set aside."),
    "excluded": Reason("they were ruled out with `pagebandit exclude`.", expected=True),
    "duplicate": Reason(
        "they were made during an outage, for visitors who already had a visit.", expected=True
    ),
    "imported": Reason("they were imported, so only the learners use them.", expected=True),
    "crawler": Reason("their user agent was a crawler's or a tool's.", expected=True),
    "rate_limit": Reason(
        "their address called too often and got no page. If it is your proxy or CDN, name it with "
        "`--trusted-proxy`; if it is your server, give it a key."
    ),
    "origin": Reason("they came from a site that is not under `origins`, and got no page."),
    "unavailable": Reason("the service was overloaded, or could store nothing, at their redirect."),
    "bad_call": Reason("the call for their page was refused, and its answer said why."),
}
REFUSED = {
    "visit": Reason("the visit id was missing or damaged. Check that it is passed on whole."),
    "status": Reason("the status is not a known one. Give the key the network's own statuses."),
    "value": Reason("the value is not an amount."),
    "macro": Reason("the network did not fill in a macro. Use its own name for it in the URL."),
    "test_mode": Reason(
        "they were made in Stripe's test mode, which stops counting once a real payment has come.",
        expected=True,
    ),
    "thin_event": Reason(
        "Stripe sent thin events, which hold no payment. Choose the payload style Snapshot there."
    ),
    "experiment": Reason("they named an experiment or a site that does not exist."),
    "origin": Reason("they came from a site that is not under `origins`."),
    "signature": Reason("Stripe's signature did not match. Check the webhook's signing secret."),
    "key": Reason("their key was missing, revoked or of the wrong kind."),
    "limit": Reason("their address called too often without a key."),
    "malformed": Reason("the call could not be read, and its answer said why."),
}


def _no_rate(currency: str) -> Reason:
    return Reason(
        f"the amount in {currency} is left out. Give `{currency}` a rate under `[exchange_rates]`, "
        "and it counts for these too."
    )


class DropKind(NamedTuple):
    noun: str
    verb: str
    reason: Callable[[str], Reason]
    title: str  # of its health check, which fails at this many and this share
    fewest: int
    share: float


SUBJECTS: dict[Kind, DropKind] = {
    "left_out": DropKind("visit", "left out", LEFT_OUT.__getitem__, "Visits counted", 50, 0.25),
    "refused": DropKind("sale", "refused", REFUSED.__getitem__, "Sales accepted", 5, 0.1),
    "no_rate": DropKind("sale", "counted without a value", _no_rate, "Currencies known", 5, 0.1),
}


class Dropped(Struct, frozen=True, array_like=True):
    kind: Kind
    reason: str
    count: int
    recent: int  # in the last `RECENT_DAYS`


def counts(dropped: list[Dropped], kind: Kind) -> dict[str, int]:
    return {row.reason: row.count for row in dropped if row.kind == kind}


def sentence(kind: Kind, reason: str, count: int) -> str:
    subject = SUBJECTS[kind]
    amount = f"{count_text(count, subject.noun)} {'was' if count == 1 else 'were'}"
    return f"{amount} {subject.verb}: {subject.reason(reason).text}"


def check(kind: Kind, dropped: list[Dropped], traffic: Tally, now: float) -> Check:
    """Compares what was dropped lately with the visits, or the conversions, of the same days."""
    subject, kept = SUBJECTS[kind], 0.0
    if pulse := traffic.get(PULSE):
        visits, conversions = pulse.sums[pulse.keys // DAY > now // DAY - RECENT_DAYS].sum(axis=0)
        kept = visits if kind == "left_out" else conversions
    rows = [r for r in dropped if r.kind == kind and not subject.reason(r.reason).expected]
    lost = sum(row.recent for row in rows)
    # A sale without an exchange rate is already among the conversions that were kept.
    whole = max(lost, kept) if kind == "no_rate" else lost + kept
    if lost < subject.fewest or lost <= subject.share * whole:
        return Check(kind, subject.title, True, f"Few {subject.noun}s or none are {subject.verb}.")
    worst = max(rows, key=lambda row: row.recent)
    message = (
        f"{lost / whole:.0%} of the last {RECENT_DAYS} days' {subject.noun}s were {subject.verb}. "
        + sentence(kind, worst.reason, worst.recent)
    )
    return Check(kind, subject.title, False, message)
