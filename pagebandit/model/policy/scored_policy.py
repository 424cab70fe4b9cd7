"""The policy of the classic strategies: each part of the visitors has a score for each variant.

A visitor gets the allowed page whose variants' scores add up to the most. Where there are several
draws of the scores, each is as likely as any other.
"""

from collections.abc import Sequence
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.flatten import flatten, unflatten
from pagebandit.model.policy.encoding import Encoding
from pagebandit.model.policy.page_search import Search, plan_search
from pagebandit.model.policy.partitions import Crisp, FirstFlag, Partition

MOST_SCORES = 1_000_000  # At most this many scores are held at once, to bound memory.


class Scores(Struct, frozen=True):
    table: Array  # (parts, draws, slots)
    sizes: tuple[int, ...]  # the variant slots of each feature, when the table was made
    encoding: Encoding = Encoding()
    partition: Partition = FirstFlag()


class Published(Struct, frozen=True):
    scores: Scores
    evidence: float  # for the experiment's exploration schedule
    floor: float  # the least random share, whatever that schedule says


class ScoredPolicy:
    kind: ClassVar[str] = "scored"

    def __init__(self, published: Published, sizes: tuple[int, ...]) -> None:
        """`sizes` are the experiment's current ones. A variant with no score yet ranks last."""
        self._published, self.scores = published, published.scores
        known, table = self.scores.sizes, self.scores.table
        slots = [
            start + np.arange(n) for start, n in zip(np.cumsum([0, *sizes]), known, strict=False)
        ]
        self._slots = np.concatenate(slots)
        self._width = sum(sizes)
        self._table = table.reshape(len(table), -1)
        self._searches: WeakKeyDictionary[Allowed, Search] = WeakKeyDictionary()
        self._pages: WeakKeyDictionary[Allowed, Pages] = WeakKeyDictionary()  # of each crisp part

    def candidates(self, contexts: Sequence[Context], allowed: Allowed) -> Pages:
        partition, inputs = self.scores.partition, self.scores.encoding.inputs(contexts)
        if not isinstance(partition, Crisp):
            return self._best(partition.weights(inputs) @ self._table, allowed)
        if (pages := self._pages.get(allowed)) is None:
            pages = self._pages[allowed] = self._best(self._table, allowed)
        return np.asarray(pages[partition.parts(inputs)])

    def random_share(self, experiment: Experiment, now: float) -> float:
        schedule, published = experiment.definition.exploration, self._published
        return max(published.floor, schedule.share(published.evidence, now - experiment.scheduled))

    def predict(self, contexts: Sequence[Context], pages: Pages) -> None:
        return None

    def arrays(self) -> Arrays:
        return flatten(self._published)

    @classmethod
    def load(cls, arrays: Arrays, experiment: Experiment) -> Self:
        return cls(unflatten(arrays, Published), experiment.sizes)

    def _best(self, rows: Array, allowed: Allowed) -> Pages:
        """`rows` are (visitors or parts, draws × known slots)."""
        if (search := self._searches.get(allowed)) is None:
            search = self._searches[allowed] = plan_search(allowed, {})
        known = rows.reshape(len(rows), -1, len(self._slots))
        own = np.empty((*known.shape[:2], self._width), np.float32)
        own[:] = known.min(axis=2, keepdims=True) - 1
        own[:, :, self._slots] = known
        most = max(1, MOST_SCORES // (own.shape[1] * search.width))
        return np.concatenate([search.best(own[at : at + most]) for at in range(0, len(own), most)])
