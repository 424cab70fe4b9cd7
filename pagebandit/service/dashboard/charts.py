"""The geometry of charts. Positions are percentages, so that a chart fits any screen and its
labels keep their size. `templates/charts.html` draws them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Literal, TypeAlias

from msgspec import Struct

from pagebandit.model import formatting
from pagebandit.model.times import DAY, HOUR, MINUTE

Point: TypeAlias = tuple[float, float]
Label: TypeAlias = Callable[[float], str]

TONES = 8  # colours in the style sheet
TIME_STEPS = [
    30,
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28, 91, 182, 364, 3640)),
]


class Axis(Struct, frozen=True):
    low: float
    high: float
    ticks: list[tuple[float, str]] = []

    def at(self, value: float) -> float:
        """From 0 to 100. What lies beyond an end is drawn at that end."""
        return round(100 * min(1, max(0, (value - self.low) / (self.high - self.low))), 2)


class Mark(Struct, frozen=True):
    kind: Literal["line", "guide", "band", "area", "dots"]
    path: str
    tone: int = 0


class Tip(Struct, frozen=True):
    """What is said about a strip of the chart when it is pointed at."""

    left: float
    width: float
    text: str


class Plot:
    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.marks: list[Mark] = []
        self.tips: list[Tip] = []

    def line(self, points: Sequence[Point], tone: int = 0) -> None:
        self.marks.append(Mark("line" if len(points) > 1 else "dots", self._path(points), tone))

    def guide(self, points: Sequence[Point]) -> None:
        self.marks.append(Mark("guide", self._path(points)))

    def dots(self, points: Iterable[Point]) -> None:
        self.marks.append(Mark("dots", "".join(self._path([point]) for point in points)))

    def band(self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float]) -> None:
        self.marks.append(Mark("band", self._between(xs, lows, highs)))

    def bar(self, left: float, right: float, height: float) -> None:
        self.marks.append(Mark("area", self._between([left, right], [0, 0], [height, height])))

    def stack(self, xs: Sequence[float], rows: Sequence[Sequence[float]]) -> None:
        """`rows` is (moments, series). One moment alone fills the chart."""
        if len(xs) == 1:
            xs, rows = [self.x.low, self.x.high], [rows[0], rows[0]]
        levels = list(zip(*[accumulate(row, initial=0.0) for row in rows], strict=True))
        for series in range(len(levels) - 1):
            path = self._between(xs, levels[series], levels[series + 1])
            self.marks.append(Mark("area", path, series % TONES))

    def describe(self, xs: Sequence[float], texts: Iterable[str]) -> None:
        places = [self.x.at(x) for x in xs]
        edges = [0, *((a + b) / 2 for a, b in pairwise(places)), 100]
        for index, text in enumerate(texts):
            left, right = edges[index : index + 2]
            self.tips.append(Tip(round(left, 2), round(right - left, 2), text))

    def _between(self, xs: Sequence[float], lows: Sequence[float], highs: Sequence[float]) -> str:
        outline = [*zip(xs, highs, strict=True), *reversed([*zip(xs, lows, strict=True)])]
        return self._path(outline) + "Z"

    def _path(self, points: Sequence[Point]) -> str:
        steps = [f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y in points]
        return "M" + " ".join(steps) + "h0"


def axis(values: Iterable[float], label: Label = formatting.compact, steps: int = 4) -> Axis:
    """From one round number to another, around zero and the values."""
    finite = [0.0, *filter(math.isfinite, values)]
    low, high = min(finite), max(finite)
    if high - low < 1e-12:
        high = low + 1
    rough = (high - low) / steps
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * n for n in (1, 2, 2.5, 5, 10) if power * n >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [(n * step, label(n * step)) for n in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


def time_axis(moments: Sequence[float]) -> Axis:
    low, high = moments[0], moments[-1]
    if high <= low:
        return Axis(low - 1, high + 1, [(low, formatting.moment(low, "%b %-d %H:%M"))])
    step = next((s for s in TIME_STEPS if (high - low) / s < 4), TIME_STEPS[-1])
    marked = [n * step for n in range(math.ceil(low / step), int(high // step) + 1)]
    clock = "%H:%M:%S" if step < MINUTE else "%H:%M"
    ticks = [(float(t), formatting.moment(t, clock if t % DAY else "%b %-d")) for t in marked]
    return Axis(low, high, ticks)


def sparkline(values: Sequence[float]) -> Plot:
    plot = Plot(Axis(0, max(1, len(values) - 1)), Axis(0, max([1, *values])))
    plot.band(range(len(values)), [0] * len(values), values)
    plot.line(list(enumerate(values)))
    return plot
