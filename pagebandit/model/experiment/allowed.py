"""The pages that a visitor may be shown, in a form that can be searched and sampled exactly."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Pages


class Block(Struct, frozen=True, eq=False):
    """Features that rules tie together, or one alone, and the combinations they may show."""

    features: tuple[int, ...]
    options: Array  # (options, len(features)) uint8 variant slots


class Allowed(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """The pages made by choosing one option from each block.

    It is hashed by identity, so that it can be a cheap cache key.
    """

    sizes: tuple[int, ...]  # variant slots per feature slot
    blocks: tuple[Block, ...]  # each feature is in exactly one
    # For each variant with a minimum share: that share, and the allowed pages that show it.
    reserved: tuple[tuple[float, "Allowed"], ...] = ()

    @classmethod
    def everything(cls, sizes: tuple[int, ...]) -> "Allowed":
        options = (np.arange(size, dtype=np.uint8)[:, None] for size in sizes)
        return cls(sizes, tuple(Block((f,), column) for f, column in enumerate(options)))

    @cached_property
    def count(self) -> int:
        return math.prod(len(block.options) for block in self.blocks)

    @cached_property
    def pages(self) -> Pages:
        """(count, features): every allowed page. Check `count` first, since it can be huge."""
        counts = [len(block.options) for block in self.blocks]
        return self._assemble(np.indices(counts).reshape(len(counts), -1).T)

    @cached_property
    def starts(self) -> Array:
        """(features,): where each feature begins when all variant slots are put in one row."""
        return np.cumsum([0, *self.sizes[:-1]])

    @cached_property
    def shares(self) -> Array:
        """(variant slots,): how often an even split over the pages shows each variant."""
        shares = np.zeros(sum(self.sizes))
        for block in self.blocks:
            slots = block.options + self.starts[list(block.features)]
            shares += np.bincount(slots.ravel(), minlength=len(shares)) / len(slots)
        return shares

    def sample(self, count: int, rng: np.random.Generator) -> Pages:
        """(count, features), each allowed page being as likely as any other."""
        counts = [len(block.options) for block in self.blocks]
        return self._assemble(rng.integers(0, counts, (count, len(counts))))

    def holds(self, pages: Pages) -> Array:
        """(visits,): whether each page is allowed."""
        held = (self.shares[pages + self.starts] > 0).all(axis=1)
        for block in self.blocks:
            if len(block.features) > 1:
                shape = [self.sizes[feature] for feature in block.features]
                shown = np.ravel_multi_index(tuple(pages[:, block.features].T), shape)
                held &= np.isin(shown, np.ravel_multi_index(tuple(block.options.T), shape))
        return np.asarray(held)

    def showing(self, feature: int, variant: int) -> "Allowed":
        """Those of the pages that show this variant. There may be none."""
        blocks = [
            Block(b.features, b.options[b.options[:, b.features.index(feature)] == variant])
            if feature in b.features
            else b
            for b in self.blocks
        ]
        return Allowed(self.sizes, tuple(blocks))

    def _assemble(self, picks: Array) -> Pages:
        pages = np.empty((len(picks), len(self.sizes)), np.uint8)
        for block, column in zip(self.blocks, picks.T, strict=True):
            pages[:, block.features] = block.options[column]
        return pages
