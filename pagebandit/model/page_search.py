"""The best allowed page under each posterior draw: exactly if there are few, else by ascent.

Axes: visits, draws, starts, options (of a block) and slots (every feature's variants in a row).
"""

from typing import Protocol, TypeAlias

import numpy as np

from pagebandit.model.allowed import Allowed
from pagebandit.model.arrays import Array
from pagebandit.model.experiment import Pages

Pairs: TypeAlias = dict[tuple[int, int], Array]  # (draws, variants of one, variants of the other)

# Up to here, scoring every page is also quicker than ascent.
MOST_LISTED_PAGES = 512
# More starts and sweeps escape more local optima; each costs as much time as the first.
STARTS = 3
MOST_SWEEPS = 4
# Ascent keeps only so many pair terms, the strongest, which bounds its time per decision.
MOST_PAIRS = 16
LEAST_PAIR = 0.02  # and only those of this spread in log-odds; fainter ones seldom decide


class Search(Protocol):
    width: int  # scores that it holds at once, per visit and draw

    def best(self, own: Array) -> Pages:
        """(visits, draws, features), from each variant's (visits, draws, slots) own score."""


def plan_search(allowed: Allowed, pairs: Pairs) -> Search:
    return (Listing if allowed.count <= MOST_LISTED_PAGES else Ascent)(allowed, pairs)


class Listing:
    def __init__(self, allowed: Allowed, pairs: Pairs) -> None:
        self._pages = pages = allowed.pages
        self.width = len(pages)
        self._shows = np.zeros((sum(allowed.sizes), len(pages)), np.float32)
        self._shows[pages + allowed.starts, np.arange(len(pages))[:, None]] = 1
        joint = sum(table[:, pages[:, f], pages[:, g]] for (f, g), table in pairs.items())
        self._joint = np.ascontiguousarray(joint, np.float32)

    def best(self, own: Array) -> Pages:
        visits, draws, slots = own.shape
        scores = (own.reshape(-1, slots) @ self._shows).reshape(visits, draws, self.width)
        scores += self._joint
        return np.asarray(self._pages.take(scores.argmax(axis=2), axis=0))


class Ascent:
    """Improves one block at a time, given the others, until none changes."""

    def __init__(self, allowed: Allowed, pairs: Pairs) -> None:
        self._blocks, self._features = allowed.blocks, len(allowed.sizes)
        self.width = STARTS * sum(block.options.size for block in self._blocks)
        starts = allowed.starts
        self._slots = [block.options + starts[list(block.features)] for block in self._blocks]
        home = {f: b for b, block in enumerate(self._blocks) for f in block.features}
        shows = {
            f: block.options[:, i] for block in self._blocks for i, f in enumerate(block.features)
        }
        self._inner: dict[int, Array] = {}  # by block: (draws, options)
        # By block: a feature outside it, the variants inside, and (inside, outside × draws).
        self._links: dict[int, list[tuple[int, Array, Array]]] = {}
        strong = [pair for pair in pairs if pairs[pair].std() > LEAST_PAIR]
        for f, g in sorted(strong, key=lambda pair: -pairs[pair].std())[:MOST_PAIRS]:
            table = pairs[f, g]
            if home[f] == home[g]:
                self._inner[home[f]] = self._inner.get(home[f], 0) + table[:, shows[f], shows[g]]
            else:
                for inside, outside, axes in ((f, g, (1, 2, 0)), (g, f, (2, 1, 0))):
                    flat = table.transpose(axes).reshape(allowed.sizes[inside], -1)
                    self._links.setdefault(home[inside], []).append((outside, shows[inside], flat))

    def best(self, own: Array) -> Pages:
        pages = np.empty((*own.shape[:2], self._features), np.uint8)
        alone = []
        for b, block in enumerate(self._blocks):
            scores = own[:, :, self._slots[b]].sum(axis=3) + self._inner.get(b, 0)
            pages[:, :, block.features] = block.options[scores.argmax(axis=2)]
            alone.append(scores)
        return self._climb(pages, alone) if self._links else pages

    def _climb(self, greedy: Pages, alone: list[Array]) -> Pages:
        """Starts from the best page without pair terms, and from fixed pages spread over all."""
        # (features, starts, visits, draws): with the short axes first, NumPy's loops are long.
        pages = np.repeat(np.moveaxis(greedy, 2, 0)[:, None], STARTS, axis=1)
        own = {b: np.moveaxis(alone[b], 2, 0)[:, None].copy() for b in self._links}
        starts, draws = np.arange(1, STARTS)[:, None, None], np.arange(greedy.shape[1])
        for b in self._links:
            self._show(pages[:, 1:], b, (starts + draws // (b + 1)) % len(own[b]))
        for _ in range(MOST_SWEEPS):
            before, picked = pages.copy(), {}
            for b in self._links:
                picked[b] = (own[b] + self._joint(b, pages)).argmax(axis=0)
                self._show(pages, b, picked[b])
            if (pages == before).all():
                break
        total = np.zeros(pages.shape[1:])
        for b, picks in picked.items():
            scores = own[b] + self._joint(b, pages) / 2  # each pair is met from both its ends
            total += np.take_along_axis(scores, picks[None], axis=0)[0]
        best = np.take_along_axis(pages, total.argmax(axis=0)[None, None], axis=1)[:, 0]
        return np.ascontiguousarray(np.moveaxis(best, 0, 2))

    def _show(self, pages: Pages, block: int, picks: Array) -> None:
        features, options = self._blocks[block].features, self._blocks[block].options
        for feature, variants in zip(features, options.T, strict=True):
            pages[feature] = variants.take(picks)

    def _joint(self, block: int, pages: Pages) -> Array:
        """(options, starts, visits, draws): the pair terms that reach outside a block."""
        draws, total = pages.shape[3], np.float32(0)
        for outside, inside, table in self._links[block]:
            cells = pages[outside].astype(np.intp) * draws + np.arange(draws)
            total = total + table.take(cells, axis=1)[inside]
        return np.asarray(total)
