"""Finds each draw's best allowed page, by listing all pages or by block coordinate ascent.

Axes: visits, draws, options (of a block) and slots (every feature's variants in a row).
"""

from typing import Protocol, TypeAlias

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.experiment import Pages

Pairs: TypeAlias = dict[tuple[int, int], Array]  # (draws, variants of one, variants of the other)

# Up to this many pages, scoring them all is exact and also quicker than ascent.
MOST_LISTED_PAGES = 512
# More starts and sweeps escape more local optima; each costs as much time as the first.
STARTS = 3
MOST_SWEEPS = 4
# Ascent keeps only so many pair terms, the strongest, which bounds its time per decision.
MOST_PAIRS = 16
LEAST_PAIR = 0.02  # Pair terms with a smaller spread in log-odds seldom decide, so it drops them.


class Search(Protocol):
    width: int  # scores that it holds at once, per visit and draw

    def best(self, own: Array) -> Pages:
        """(visits, draws, features), from each variant's (visits, draws, slots) own score."""


def plan_search(allowed: Allowed, pairs: Pairs) -> Search:
    return (ExhaustiveSearch if allowed.count <= MOST_LISTED_PAGES else Ascent)(allowed, pairs)


class ExhaustiveSearch:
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
    """Improves one block at a time, given the others, until none changes.

    Its arrays are (draws, slots or options, visits), so that NumPy's inner loops are long.
    """

    def __init__(self, allowed: Allowed, pairs: Pairs) -> None:
        self._blocks, self._features = allowed.blocks, len(allowed.sizes)
        self.width = STARTS * (sum(allowed.sizes) + sum(len(b.options) for b in self._blocks))
        self._slots = [b.options + allowed.starts[list(b.features)] for b in self._blocks]
        strengths = {pair: table.std() for pair, table in pairs.items()}
        strongest = sorted(pairs, key=strengths.__getitem__, reverse=True)[:MOST_PAIRS]
        pairs = {pair: pairs[pair] for pair in strongest if strengths[pair] > LEAST_PAIR}
        paired = {feature for pair in pairs for feature in pair}
        draws = max(map(len, pairs.values()), default=0)
        # The following cover only the blocks that pair terms touch, whose slots are renumbered.
        self._spans: dict[int, slice] = {}
        self._shows: dict[int, Array] = {}  # (its slots, options) of 0 or 1
        self._inner: dict[int, Array] = {}  # (draws, options, 1): pair terms within the block
        where, end = {}, 0
        for b, block in enumerate(self._blocks):
            if paired.isdisjoint(block.features):
                continue
            start, shows = end, []
            self._inner[b] = np.zeros((draws, len(block.options), 1), np.float32)
            for f, variants in zip(block.features, block.options.T, strict=True):
                where[f] = b, variants, slice(end, end := end + allowed.sizes[f])
                shows.append(np.arange(allowed.sizes[f])[:, None] == variants)
            self._spans[b], self._shows[b] = slice(start, end), np.vstack(shows, dtype=np.float32)
        self._joint = np.zeros((draws, end, end), np.float32)  # pair terms between blocks
        for (f, g), table in pairs.items():
            (b, ones, here), (other, others, there) = where[f], where[g]
            if b == other:
                self._inner[b] += table[:, ones, others, None]
            else:
                self._joint[:, here, there] = table
                self._joint[:, there, here] = table.swapaxes(1, 2)

    def best(self, own: Array) -> Pages:
        pages = np.empty((*own.shape[:2], self._features), np.uint8)
        own = np.ascontiguousarray(own.transpose(1, 2, 0))
        alone = [own[:, slots].sum(axis=2) for slots in self._slots]
        climbed = self._climb({b: alone[b] + inner for b, inner in self._inner.items()})
        for b, block in enumerate(self._blocks):
            picks = climbed[b] if b in climbed else _argmax(alone[b])
            pages[:, :, block.features] = block.options[picks.T]
        return pages

    def _climb(self, alone: dict[int, Array]) -> dict[int, Array]:
        """Starts from the best page without pair terms, and from fixed pages spread over all."""
        if not alone:
            return {}
        draws, _, visits = next(iter(alone.values())).shape
        shown = np.empty((*self._joint.shape[:2], STARTS * visits), np.float32)
        picks = {}
        for b, scores in alone.items():
            spread = (np.arange(STARTS) + np.arange(draws)[:, None] // (b + 1)) % scores.shape[1]
            picks[b] = np.repeat(spread, visits, axis=1)
            picks[b][:, :visits] = _argmax(scores)
            self._show(shown, b, picks[b])
        alone = {b: np.tile(scores, STARTS) for b, scores in alone.items()}
        for _ in range(MOST_SWEEPS):
            settled = True
            for b, span in self._spans.items():
                better = _argmax(alone[b] + self._shows[b].T @ (self._joint[:, span] @ shown))
                if (better != picks[b]).any():
                    picks[b], settled = better, False
                    self._show(shown, b, better)
            if settled:
                break
        total = (self._joint @ shown * shown).sum(axis=1) / 2  # each pair is met from both ends
        for b, scores in alone.items():
            total += (scores * _chosen(picks[b], scores.shape[1])).sum(axis=1)
        starts = _argmax(total.reshape(draws, STARTS, visits)).astype(int)
        best = np.arange(draws)[:, None], starts * visits + np.arange(visits)
        return {b: found[best] for b, found in picks.items()}

    def _show(self, shown: Array, block: int, picks: Array) -> None:
        shows = self._shows[block]
        shown[:, self._spans[block]] = shows @ _chosen(picks, shows.shape[1])


def _chosen(picks: Array, options: int) -> Array:
    chosen = picks[:, None] == np.arange(options, dtype=picks.dtype)[:, None]
    return np.asarray(chosen, np.float32)


def _argmax(scores: Array) -> Array:
    """The argmax over the middle axis. If that axis is short, this is much faster than NumPy's."""
    if scores.shape[2] < 16:
        return np.asarray(scores.argmax(axis=1))
    options = np.arange(scores.shape[1], dtype=np.min_scalar_type(scores.shape[1]))[:, None]
    tops = scores == scores.max(axis=1, keepdims=True)
    return np.asarray(options[-1] - (tops * options[::-1]).max(axis=1))
