"""Reads single fields of the form. It notes each mistake and goes on, so all are marked at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from msgspec import Struct

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_duration, parse_moment
from pagebandit.service.dashboard.editing.form import Moment, Row

TOP = Row()  # stands for the fields that are in no row


class Mistake(Struct, frozen=True):
    row: str  # its id
    key: str  # of a field or a list in that row; empty where no single one is at fault
    message: str


class Mistakes:
    def __init__(self, now: float) -> None:
        self.now = now
        self.found: list[Mistake] = []
        self._places: dict[str, tuple[str, str]] = {}

    def note(self, row: Row, key: str, message: str) -> None:
        self.found.append(Mistake(row.id, key, message))

    def stands_for(self, row: Row, key: str, *keys_in_file: str) -> None:
        self._places |= dict.fromkeys(keys_in_file, (row.id, key))

    def placed(self, refusal: Refusal) -> Mistake:
        """The refusal of a whole definition, at the field that is nearest to its cause."""
        field = refusal.field or ""
        near = [
            key for key in self._places if field == key or field.startswith((key + ".", key + "["))
        ]
        if not near:
            return Mistake("", "more" if field else "", str(refusal))
        return Mistake(*self._places[max(near, key=len)], _sentence(refusal.message))

    @contextmanager
    def at(self, row: Row, key: str, message: str = "") -> Iterator[None]:
        """Notes a refusal from one of the model's own checks, in `message`'s words if given."""
        try:
            yield
        except Refusal as refusal:
            self.note(row, key, message or _sentence(refusal.message))

    def share(self, row: Row, key: str, typed: str, least: float = 0, most: float = 100) -> float:
        """From a percentage. A decimal comma is read as a point."""
        try:
            percent = Decimal(typed.strip().removesuffix("%").replace(",", "."))
            if least <= float(percent) <= most:
                return float(percent / 100)
        except (ArithmeticError, ValueError):
            pass
        self.note(row, key, f"Type a percentage from {least:g} to {most:g}, not “{typed[:20]}”.")
        return least / 100

    def duration(self, row: Row, key: str, typed: str) -> str:
        with self.at(row, key, "Type a time such as 30s, 15m, 2h or 10d, of at most ten years."):
            parse_duration(typed)
        return typed.strip()

    def moment(self, row: Row, key: str, typed: Moment | None, *, end: bool = False) -> str | None:
        if not typed or not (typed.date or typed.time):
            return None
        text = f"{typed.date}T{typed.time}Z" if typed.time else typed.date
        with self.at(row, key, "Choose a day, in a year up to 2100."):
            if parse_moment(text, end_of_day=end) <= self.now and end:
                self.note(
                    row, key, f"{typed.date} has passed. Choose a later day, or leave it empty."
                )
            return text
        return None

    def check_order(self, row: Row, key: str, start: str | None, end: str | None) -> None:
        if start and end and parse_moment(start) >= parse_moment(end, end_of_day=True):
            self.note(row, key, "The end must come after the start.")


def _sentence(message: str) -> str:
    """The model's messages continue the name of a key, for which the field now stands."""
    subject = "This " * message.startswith(
        ("is ", "must ", "needs ", "would ", "could ", "cannot ")
    )
    text = subject + message.replace("`", "")
    return text[0].upper() + text[1:].removesuffix(".") + "."
