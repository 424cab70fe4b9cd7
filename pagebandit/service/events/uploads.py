"""Many events at once, such as a month's sales from a till or a CRM."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.live import Live
from pagebandit.service.events.recorder import EventCall, Recorder

Row = TypeVar("Row")
AT_ONCE = 1000
MOST_LISTED = 100


class Refused(Struct, frozen=True):
    row: Annotated[int, Meta(description="Its position, from 0.")]
    error: str


class Uploaded(Struct):
    stored: int = 0
    unknown: Annotated[int, Meta(description="Rows of visitors that are in no experiment.")] = 0
    refused: int = 0
    errors: Annotated[list[Refused], Meta(description="The first hundred.")] = []


async def upload(
    recorder: Recorder,
    rows: Iterable[Row],
    read: Callable[[Row], EventCall],
    live: Live | None,
    site: str | None = None,
) -> Uploaded:
    """A bad row stops no other. Rows that are sent again are counted once."""
    result, waiting = Uploaded(), enumerate(rows)

    async def record(row: Row) -> int | Refusal:
        try:
            return await recorder.record(read(row), True, live, site=site)
        except Refusal as refusal:
            return refusal

    while part := dict(islice(waiting, AT_ONCE)):
        answers = await asyncio.gather(*map(record, part.values()))
        for position, answer in zip(part, answers, strict=True):
            if not isinstance(answer, Refusal):
                result.stored += answer > 0
                result.unknown += answer == 0
                continue
            result.refused += 1
            if result.refused <= MOST_LISTED:
                result.errors.append(Refused(position, str(answer)))
    return result
