"""Many events at once, such as a month's sales from a till or a CRM."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, TypeVar

from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from pagebandit.model.credit.unnamed_orders import row_id
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_moment
from pagebandit.service.decide.live import Live
from pagebandit.service.events.recorder import EventCall, Recorder

Row = TypeVar("Row")
AT_ONCE = 1000
MOST_LISTED = 100
REVERSALS = ("rejected", "refunded")


class Refused(Struct, frozen=True):
    row: Annotated[int, Meta(description="Its position, from 0.")]
    error: str
    field: str | None = None


class Uploaded(Struct):
    stored: int = 0
    unknown: Annotated[int, Meta(description="Rows of visitors that are in no experiment.")] = 0
    refused: int = 0
    errors: Annotated[list[Refused], Meta(description="The first hundred.")] = []


class RowNamer:
    """Gives ids to one upload's orders and refunds that have none. It must see them in order."""

    def __init__(self) -> None:
        self._repeats = Counter[tuple[str, str | None, str]]()
        self._last_values: dict[tuple[str, str | None], float | None] = {}

    def named(self, call: EventCall) -> EventCall:
        is_reversal = call.status in REVERSALS
        if call.id not in (None, "") or (call.value is None and not is_reversal):
            return call
        whose, value = (call.visit or str(call.visitor), call.event), call.value
        time = None if call.time is None else parse_moment(call.time)
        if not is_reversal:
            self._last_values[whose] = value
        elif not value:  # with no time either, only its place in the file tells its order
            value = None if time else self._last_values.get(whose)
        alike = *whose, row_id(value, time, is_reversal, 0)
        id = row_id(value, time, is_reversal, self._repeats[alike])
        self._repeats[alike] += 1
        return replace(call, id=id, value=value)


async def upload(
    recorder: Recorder,
    rows: Iterable[Row],
    read: Callable[[Row], EventCall],
    live: Live | None,
    site: str | None = None,
) -> Uploaded:
    """A bad row stops no other. Rows that are sent again are counted once."""
    result, waiting, namer = Uploaded(), enumerate(rows), RowNamer()

    async def record(row: Row) -> int | Refusal:
        try:
            return await recorder.record(namer.named(read(row)), True, live, site=site)
        except Refusal as refusal:
            return refusal

    while part := dict(islice(waiting, AT_ONCE)):
        answers = await asyncio.gather(*map(record, part.values()))
        refused = []
        for position, answer in zip(part, answers, strict=True):
            if not isinstance(answer, Refusal):
                result.stored += answer > 0
                result.unknown += answer == 0
                continue
            result.refused += 1
            if answer.status < 500:
                row = part[position]
                refused.append((str(bytes(row) if isinstance(row, Raw) else row), answer))
            if result.refused <= MOST_LISTED:
                result.errors.append(Refused(position, str(answer), answer.field))
        await recorder.count_refused(refused, live, site)
    return result
