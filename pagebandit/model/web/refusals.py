"""Why a sale was refused, and which experiment it was probably meant for."""

import re

from pagebandit.model.refusal import Refusal

# A visit id that was cut short still holds its experiment's number, in the 9th to 14th digits.
VISIT_START = re.compile(r"(?<!\w)[0-9a-f]{8}([0-9a-f]{6})")
CAUSES_BY_FIELD = {
    **{field: field for field in ("visit", "status", "value", "experiment", "origin")},
    "visitor": "visit",
    "site": "experiment",
    "Origin": "origin",
    "Stripe-Signature": "signature",
}
CAUSES_BY_STATUS = {401: "key", 429: "limit"}


class SaleRefusal(Refusal):
    """For where the field, which has a network's own name, does not tell the cause."""

    def __init__(self, message: str, field: str | None, cause: str) -> None:
        super().__init__(message, field)
        self.cause = cause


def cause_of(refusal: Refusal) -> str:
    """One of the causes that `model/stats/dropped.py` explains."""
    if isinstance(refusal, SaleRefusal):
        return refusal.cause
    if refusal.field == "Authorization":
        return "key"
    return CAUSES_BY_STATUS.get(refusal.status) or CAUSES_BY_FIELD.get(
        refusal.field or "", "malformed"
    )


def experiments_named(text: str) -> list[int]:
    """The numbers in whatever looks like the start of a visit id."""
    return [int(digits, 16) for digits in VISIT_START.findall(text)]
