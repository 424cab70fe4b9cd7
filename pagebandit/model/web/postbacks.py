"""Reads an affiliate network's postback, whose names, words and numbers are the network's own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pagebandit.model.credit.events import Status
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.model.web.refusals import SaleRefusal

# For each field of an event, the parameters that are read unless the key names another.
PARAMETERS = {
    "visit": ("visit", "subid", "sub_id", "clickid", "click_id"),
    "value": ("value", "payout", "amount"),
    "id": ("id", "txid", "tid", "transaction_id"),
    "status": ("status",),
    "event": ("event",),
    "currency": ("currency",),
}
REBILL = "rebill"
# The networks' words for each status. A `lead` is a sale whose payout is not confirmed yet.
WORDS = {
    "pending": ("pending", "hold", "open", "waiting", "lead", "new", "modified"),
    "approved": ("approved", "confirmed", "accepted", "paid", "sale", REBILL, "upsell"),
    "rejected": (
        *("rejected", "reject", "declined", "denied", "cancelled", "canceled"),
        *("invalid", "trash", "fraud", "void"),
    ),
    "refunded": ("refunded", "refund", "reversed", "reversal", "chargeback"),
}
STATUSES = {word: status for status, words in WORDS.items() for word in words}
# The ways in which networks write a macro:
# {subid}, {{subid}}, ${subid}, [subid], <subid>, #subid#, %subid%, @subid@, !!!subid!!!,
# __subid__ and $subid
MACRO = re.compile(r"\$?\{.*\}|\[.*\]|<.*>|([#%@!]|__).+\1|\$[A-Za-z_]\w*\$?")


class Unexpanded(SaleRefusal):
    """A parameter still holds the macro that the network should have replaced."""

    def __init__(self, parameter: str, text: str) -> None:
        super().__init__(
            f"{text[:40]!r} is a macro that the network did not expand; use the network's own "
            "name for it in the postback URL",
            parameter,
            "macro",
        )


def check_mapping(names: Mapping[str, str], statuses: Mapping[str, str]) -> None:
    for ours, theirs in names.items():
        if ours not in PARAMETERS:
            raise Refusal(f"{ours[:40]!r} is not one of {', '.join(PARAMETERS)}", "parameters")
        if theirs == "key" or not re.fullmatch(r"[\w.-]{1,64}", theirs, re.ASCII):
            raise Refusal(f"{theirs[:40]!r} cannot be a parameter's name", "parameters")
    for status in statuses.values():
        if status not in Status.__members__:
            raise Refusal(f"{status[:40]!r} is not one of {', '.join(WORDS)}", "statuses")


def read_postback(
    sent: Mapping[str, str], names: Mapping[str, str], statuses: Mapping[str, str], now: float
) -> tuple[dict[str, Any], float | None]:
    """The fields of the event, and the amount that it takes back if its payout is negative.

    `names` and `statuses` are the key's.
    """
    found: dict[str, tuple[str, str]] = {}
    for field, usual in PARAMETERS.items():
        free = [name for name in usual if name not in names.values()] if names else usual
        for name in [names[field]] if field in names else free:
            if text := sent.get(name, "").strip():
                found[field] = name, text
                break
    event: dict[str, Any] = {field: text for field, (_, text) in found.items()}
    for name, text in found.values():
        if MACRO.fullmatch(text[:200]):
            raise Unexpanded(name, text)
    if "visit" not in event:
        problem = "is required: the visit id that the link held"
        raise SaleRefusal(problem, names.get("visit", "visit"), "visit")
    if word := event.get("status"):
        event["status"] = read_status(word, statuses)
        if word.lower() in (REBILL, "upsell") and word not in statuses:
            # It adds to the first sale, so it needs an id of its own. Retries share the day's.
            event.setdefault("id", f"{word.lower()} {now // DAY:.0f}")
    amount = read_amount(event.pop("value"), found["value"][0]) if "value" in event else None
    if amount is not None and amount < 0 and event.get("status") != "rejected":
        return event | {"status": "refunded"}, -amount
    if event.get("status") not in ("rejected", "refunded"):  # a reversal's amount is often zero
        event["value"] = amount
    return event, None


def reversed_sale(id: str, amount: float, sales: Sequence[tuple[str, float | None, int]]) -> str:
    """The id of the sale that a negative payout takes back, among a visit's (id, value, status).

    Some networks give a reversal an id of its own. It then means a sale of the same amount.
    """
    if any(id == own for own, _, _ in sales):
        return id
    standing = (own for own, value, status in sales if value == amount and status < Status.rejected)
    return next(standing, id)


def read_status(word: str, own: Mapping[str, str]) -> str:
    if status := own.get(word) or STATUSES.get(word.lower()):
        return status
    raise Refusal(
        f"{word[:40]!r} is not one of {', '.join(WORDS)}; a postback key can map other words",
        "status",
    )


def read_amount(text: str, field: str) -> float:
    """A decimal comma is read as one, unless it could also mark thousands, as in 1,234."""
    if not re.fullmatch(r"[-+]?([0-9]{1,15}(,[0-9]{1,2}|\.[0-9]*)?|\.[0-9]+)", text):
        raise SaleRefusal(f"{text[:40]!r} is not an amount; write it like 1234.50", field, "value")
    return float(text.replace(",", "."))
