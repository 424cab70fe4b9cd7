"""The heat maps, the graph of variants that work together, and the calibration plot."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from pagebandit.model import formatting
from pagebandit.model.explain.insights import Bin, Pair
from pagebandit.service.dashboard.charts import TONES, Plot, axis

Key: TypeAlias = tuple[str, str]  # (feature, variant)

MOST_VARIANTS = 24  # of the pairs' map and graph, which could not be read with more
RADIUS = 130
DEPTHS = (0.05, 0.15, 0.3)


class Node(Struct, frozen=True):
    feature: str
    variant: str
    tone: int
    x: float
    y: float


class Pairs:
    """The variants with the strongest pairs, on a circle, and the pairs among them."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        strongest = sorted(pairs, key=lambda p: (not p.found, -abs(p.synergy or 0)))
        ranked = list(dict.fromkeys(key for pair in strongest for key in _ends(pair)))
        self.left_out, kept = max(0, len(ranked) - MOST_VARIANTS), set(ranked[:MOST_VARIANTS])
        listed = dict.fromkeys(_ends(pair)[end] for end in (0, 1) for pair in pairs)
        features = list(dict.fromkeys(feature for feature, _ in listed))
        keys = sorted(filter(kept.__contains__, listed), key=lambda key: features.index(key[0]))
        nodes = {}
        for index, key in enumerate(keys):
            angle = 2 * math.pi * (index + 0.5) / len(keys)
            x, y = round(RADIUS * math.sin(angle), 1), round(-RADIUS * math.cos(angle), 1)
            nodes[key] = Node(*key, features.index(key[0]) % TONES, x, y)
        self.nodes = list(nodes.values())
        self.rows = [node for node in self.nodes if node.feature != self.nodes[0].feature]
        self.columns = [node for node in self.nodes if node.feature != self.nodes[-1].feature]
        self._pairs = {_ends(pair): pair for pair in pairs if kept.issuperset(_ends(pair))}
        self.edges = [(nodes[a], nodes[b], pair) for (a, b), pair in self._pairs.items()]

    def between(self, row: Node, column: Node) -> Pair | None:
        """Each pair once: below the diagonal."""
        ends = (column.feature, column.variant), (row.feature, row.variant)
        if self.nodes.index(column) > self.nodes.index(row):
            return None
        return self._pairs.get(ends) or self._pairs.get((ends[1], ends[0]))


def _ends(pair: Pair) -> tuple[Key, Key]:
    return (pair.feature, pair.variant), (pair.other_feature, pair.other_variant)


def heat(lift: float | None, sure: bool) -> str:
    """A cell's classes. What may be chance stays pale however large it is."""
    depth = sum(abs(lift or 0) >= step for step in DEPTHS)
    return ("down " if (lift or 0) < 0 else "") + ("sure" if sure else f"depth-{depth}")


def calibration(bins: Sequence[Bin], of_money: bool) -> Plot:
    tops = [top for bin in bins for top in (bin.predicted, bin.observed.high)]
    scale = axis(tops, formatting.compact if of_money else formatting.short_percent)
    plot, write = Plot(scale, scale), formatting.money if of_money else formatting.percent
    plot.guide([(0, 0), (scale.high, scale.high)])
    for bin in bins:
        plot.line([(bin.predicted, bin.observed.low), (bin.predicted, bin.observed.high)])
    plot.dots((bin.predicted, bin.observed.estimate) for bin in bins)
    texts = [
        f"Predicted {write(b.predicted)}\nObserved {write(b.observed.estimate)}\n"
        f"{b.visits:,} visits"
        for b in bins
    ]
    plot.describe([bin.predicted for bin in bins], texts)
    return plot
