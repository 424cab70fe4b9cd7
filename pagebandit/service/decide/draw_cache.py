"""A policy's choices, drawn ahead for the contexts that come again.

Choices are independent draws from a context's menu, so it does not matter when they are made, and
making many at once spares most requests the policy altogether.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.probes import PlannedPolicy

Pick: TypeAlias = tuple[bytes, float, bytes]  # a page, its probability, and every variant's
DRAWN_AHEAD = 64  # for each context; more would mostly be thrown away with the next policy
MOST_BYTES = 2_000_000  # per policy


class DrawCache:
    def __init__(self, policy: PlannedPolicy, version: int) -> None:
        self.policy, self.version = policy, version
        self._share = -1.0
        self._shelves: dict[
            tuple[Allowed, Context], tuple[Iterator[tuple[bytes, float]], bytes]
        ] = {}
        self._seen: set[int] = set()

    def take(
        self, contexts: Sequence[Context], allowed: Allowed, share: float, rng: np.random.Generator
    ) -> list[Pick]:
        """One choice for each context, given the random share."""
        shelf_bytes = DRAWN_AHEAD * (len(allowed.sizes) + 8) + 4 * sum(allowed.sizes) + 500
        if share != self._share or len(self._shelves) * shelf_bytes > MOST_BYTES:
            self._share, self._shelves = share, {}
        picks: list[Pick | None] = []
        for context in contexts:
            shelf = self._shelves.get((allowed, context))
            drawn = shelf and next(shelf[0], None)
            picks.append((*drawn, shelf[1]) if shelf and drawn else None)
        if None not in picks:
            return picks  # type: ignore[return-value]
        missing = [context for context, pick in zip(contexts, picks, strict=True) if pick is None]
        fresh = self._draw(missing, allowed, rng)
        return [pick or next(fresh) for pick in picks]

    def _draw(
        self, contexts: list[Context], allowed: Allowed, rng: np.random.Generator
    ) -> Iterator[Pick]:
        menu = offer(self.policy.candidates, contexts, allowed, self._share)
        choice = menu.choose(rng)
        variants = _rows(menu.variant_probabilities().astype("<f4"))
        if len(self._seen) > 4096:
            self._seen.clear()
        hashes = [hash(context) for context in contexts]
        again = [row for row, key in enumerate(hashes) if key in self._seen]
        self._seen.update(hashes)
        # Pages are drawn ahead only for a context that has come before, since most others never
        # return.
        if again:
            ahead = menu.repeat(again, DRAWN_AHEAD).choose(rng)
            chances = ahead.probabilities.astype("<f8")[:, None].view(np.uint8)
            shelves = _rows(np.hstack([ahead.pages, chances]).reshape(len(again), -1))
            for row, shelf in zip(again, shelves, strict=True):
                draws = struct.iter_unpack(f"<{len(allowed.sizes)}sd", shelf)
                self._shelves[allowed, contexts[row]] = draws, variants[row]
        return zip(_rows(choice.pages), choice.probabilities.tolist(), variants, strict=True)


def _rows(array: Array) -> list[bytes]:
    data = array.tobytes()
    size = len(data) // len(array)
    return [data[start : start + size] for start in range(0, len(data), size)]
