"""A visitor's context: from what a caller sent to one clean value per field."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias
from unicodedata import normalize

from pagebandit.model.refusal import Refusal

Kind: TypeAlias = Literal["category", "number", "flag"]
Value: TypeAlias = str | float | bool | None
# One value per field slot, None where missing. It is shorter than the experiment's list of fields
# if the visit is older than some of them.
Context: TypeAlias = tuple[Value, ...]

LONGEST_CATEGORY = 100
LARGEST_NUMBER = 1e15
FLAGS = {"true": True, "1": True, "false": False, "0": False, "": None}


def category(raw: Any, field: str) -> str | None:
    if type(raw) is not str:
        if raw is None:
            return None
        if not isinstance(raw, int | float):
            raise Refusal("a category must be text or a number", field)
        raw = str(raw).removesuffix(".0")
    text: str = raw.strip()[:LONGEST_CATEGORY].lower()
    if not text.isprintable():  # Postgres cannot hold a NUL
        text = "".join(filter(str.isprintable, text)).strip()
    # An accent may be part of its letter or follow it, and both spell the same word.
    return (text if text.isascii() else normalize("NFC", text)) or None


def number(raw: Any, field: str) -> float | None:
    if raw is None or (type(raw) is str and not raw.strip()):
        return None
    try:
        value = float(raw)
    except (TypeError, ValueError, OverflowError):
        raise Refusal(f"{str(raw)[:40]!r} is not a number; write it like 12.5", field) from None
    if not abs(value) <= LARGEST_NUMBER:
        raise Refusal(f"must be a finite number within ±{LARGEST_NUMBER:g}", field)
    return value


def flag(raw: Any, field: str) -> bool | None:
    if raw is None or type(raw) is bool:
        return raw
    try:
        return FLAGS[str(raw).strip().lower().removesuffix(".0")]
    except KeyError:
        raise Refusal(f"{str(raw)[:40]!r} is not a flag; use true, false, 1 or 0", field) from None


CLEANERS: dict[Kind, Callable[[Any, str], Value]] = {
    "category": category,
    "number": number,
    "flag": flag,
}
