"""Reads an affiliate network's postback, whose names, words and numbers are the network's own."""

import re
from collections.abc import Mapping
from typing import Any

from pagebandit.model.credit.outcomes import Status
from pagebandit.model.refusal import Refusal

# For each field of an event, the parameters that are read unless the key names another.
PARAMETERS = {
    "visit": ("visit", "subid", "sub_id", "clickid", "click_id"),
    "value": ("value", "payout", "amount"),
    "id": ("id", "txid", "tid", "transaction_id"),
    "status": ("status",),
    "event": ("event",),
    "currency": ("currency",),
}
WORDS = {
    "pending": ("pending", "hold", "open", "waiting"),
    "approved": ("approved", "confirmed", "accepted", "paid", "sale"),
    "rejected": ("rejected", "declined", "denied", "cancelled", "canceled", "trash"),
    "refunded": ("refunded", "refund", "reversed", "chargeback"),
}
STATUSES = {word: status for status, words in WORDS.items() for word in words}
# {subid}, {{subid}}, ${subid}, [subid], <subid>, #subid#, %subid%, @subid@, !!!subid!!!,
# __subid__ and $subid
MACRO = re.compile(r"\$?\{.*\}|\[.*\]|<.*>|([#%@!]|__).+\1|\$[A-Za-z_]\w*\$?")


class Unexpanded(Refusal):
    """A parameter still holds the macro that the network should have replaced."""

    def __init__(self, parameter: str, text: str, visit: str) -> None:
        super().__init__(
            f"{text[:40]!r} is a macro that the network did not expand; use the network's own "
            "name for it in the postback URL",
            parameter,
        )
        self.parameter, self.visit = parameter, visit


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
    sent: Mapping[str, str], names: Mapping[str, str], statuses: Mapping[str, str]
) -> dict[str, Any]:
    """The fields of the event. `names` and `statuses` are the key's."""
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
            raise Unexpanded(name, text, event.get("visit", ""))
    if "visit" not in event:
        raise Refusal("is required: the visit id that the link held", names.get("visit", "visit"))
    if "status" in event:
        event["status"] = read_status(event["status"], statuses)
    if "value" in event:
        event["value"] = read_amount(event["value"], found["value"][0])
        if event.get("status") in ("rejected", "refunded"):
            del event["value"]  # networks send a reversal's as zero or as a negative
    return event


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
        raise Refusal(f"{text[:40]!r} is not an amount; write it like 1234.50", field)
    return float(text.replace(",", "."))
