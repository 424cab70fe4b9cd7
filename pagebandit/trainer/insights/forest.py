"""Leads: parts of the audience that seem to respond differently, from a random forest.

Every node of every tree is a candidate. The best is tidied, taken out of the data, and the next
sought. All this sees only half of the visitors; a lead proves nothing.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec import Struct
from sklearn.ensemble import RandomForestRegressor

from pagebandit.model.arrays import Array
from pagebandit.model.explain.parts import Cuts, Part
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.contrast import Contrast

TREES, DEPTH = 10, 3  # deeper rules are harder to read, and need more visits to confirm
MOST_PER_TREE = 30_000  # visits
SMALLEST_SHARE = 0.01
MOST_LEADS = 4
WEAKEST_SCORE = 1.5  # of a lead, in standard errors
# A part is likelier to be named for what it likes than its complement for what that dislikes.
AGAINST_THE_GRAIN = 0.9


class Lead(Struct, frozen=True):
    part: Part
    members: Array  # (visits,) bool
    unseen: Array  # (visits,) bool: those that played no part in finding it
    prior: float  # its share among all the parts that could have been proposed
    column: int
    sign: int  # 1 if the part responds more than the others, or else -1
    strength: float  # its log-likelihood ratio plus its log prior; below 0 it is a long shot


def inputs(cuts: Cuts, visits: int) -> tuple[list[tuple[int, int]], Array]:
    """What a tree splits on: (cut, code) for each input, and a (visits, inputs) matrix.

    A number is one input, listed with code 0; each other value is one of its own.
    """
    listed = [
        (at, code)
        for at, cut in enumerate(cuts.cuts)
        for code in ([0] if cut.ordered else sorted(cut.known))
    ]
    matrix = np.empty((visits, len(listed)), np.float32, "F")
    for column, (at, code) in enumerate(listed):
        codes = cuts.cuts[at].codes
        matrix[:, column] = codes == code if code else codes
    return listed, matrix


class Forest:
    def __init__(self, cuts: Cuts, unseen: Array) -> None:
        self._all, self._unseen, self._rows = cuts, unseen, np.flatnonzero(~unseen)
        self.cuts = cuts.take(self._rows)
        self._inputs, self._matrix = inputs(self.cuts, len(self._rows))

    def leads(self, centred: Array, baseline: Baseline) -> list[Lead]:
        """`centred` is (visits, columns). Of several columns, a lead names one that gains."""
        rows = self._rows
        if not (self._inputs and centred[rows].any()):
            return []
        contrast = Contrast(centred[rows], baseline.residuals[rows], baseline.variances[rows])
        parts = [*self.cuts.simplest(), *self._nodes(contrast.responses)]
        parts = [part for part in dict.fromkeys(parts) if self.cuts.readable(part)]
        leads: list[Lead] = []
        while len(leads) < MOST_LEADS and (lead := self._best(contrast, parts)):
            leads.append(lead)
            contrast.explain(lead.members[rows], lead.column)
        return leads

    def likely_leads(self, centred: Array, baseline: Baseline) -> list[Lead]:
        """`centred` is (visits,)."""
        return [lead for lead in self.leads(centred[:, None], baseline) if lead.strength > 0]

    def _best(self, contrast: Contrast, parts: list[Part]) -> Lead | None:
        """The worthiest of the parts, tidied."""
        worth = cache(partial(self._worth, contrast))
        best = max(parts, key=worth)
        while worth(near := max(self.cuts.near(best), key=worth, default=best)) > worth(best):
            best = near
        scores = contrast.scores(self.cuts.members(best))
        column, strength = int(scores.argmax()), worth(best)
        if abs(scores[column]) < WEAKEST_SCORE or strength == -np.inf:
            return None
        members, sign = self._all.members(best), 1 if scores[column] > 0 else -1
        return Lead(best, members, self._unseen, self.cuts.prior(best), column, sign, strength)

    def _worth(self, contrast: Contrast, part: Part) -> float:
        members = self.cuts.members(part)
        share = np.count_nonzero(members) / len(members)
        if not SMALLEST_SHARE <= share <= 1 - SMALLEST_SHARE:
            return -np.inf
        score = float(contrast.scores(members).max())
        grain = 1.0 if score > 0 else AGAINST_THE_GRAIN
        # Of a part and its complement, which tell the same, the share picks the exception.
        return grain * score**2 / 2 + math.log(self.cuts.prior(part)) - float(share) / 10

    def _nodes(self, responses: Array) -> Iterator[Part]:
        drawn = min(len(responses), MOST_PER_TREE)
        forest = RandomForestRegressor(
            TREES,
            max_depth=DEPTH,
            min_samples_leaf=max(10, int(SMALLEST_SHARE * drawn)),
            max_features=0.5,
            max_samples=drawn,
            random_state=0,
        )
        forest.fit(self._matrix, responses if responses.shape[1] > 1 else responses[:, 0])
        for tree in forest.estimators_:
            yield from self._below(tree.tree_, 0, {})

    def _below(self, tree: Any, node: int, allowed: dict[int, frozenset[int]]) -> Iterator[Part]:
        yield tuple(sorted(allowed.items()))
        if tree.children_left[node] < 0:
            return
        at, code = self._inputs[tree.feature[node]]
        codes = allowed.get(at, self.cuts.cuts[at].known)
        right = codes & {code} if code else frozenset(c for c in codes if c > tree.threshold[node])
        yield from self._below(tree, tree.children_left[node], allowed | {at: codes - right})
        yield from self._below(tree, tree.children_right[node], allowed | {at: right})
