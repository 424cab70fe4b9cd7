"""Charts and progress for a terminal. Each line has a mark of its own, so none needs colour."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress
from rich.text import Text

HEIGHT = 14
COLOURS = ("green", "cyan", "magenta", "yellow", "blue", "red")


def print_chart(
    lines: Mapping[str, Sequence[float]],
    guides: Mapping[str, Sequence[float]],
    label: Callable[[float], str],
    ends: tuple[str, str],
) -> None:
    """One column for each value. `guides` lie behind, and earlier `lines` over later ones."""
    marks = ["*"] if len(lines) == 1 else "123456789abcdefghijklmnopqrstuvwxyz"
    drawn = [
        (name, values, Text(marks[index], COLOURS[index % len(COLOURS)]))
        for index, (name, values) in enumerate(lines.items())
    ]
    drawn += [
        (*guide, Text(mark, "dim")) for guide, mark in zip(guides.items(), "=.", strict=False)
    ]
    everything = [value for _, values, _ in drawn for value in values]
    low, width = min(everything), len(drawn[0][1])
    step = (max(everything) - low) / (HEIGHT - 1) or 1.0
    grid = [[Text(" ")] * width for _ in range(HEIGHT)]
    for _, values, mark in reversed(drawn):
        for column, value in enumerate(values):
            grid[round((value - low) / step)][column] = mark
    console = Console(soft_wrap=True)
    for row in reversed(range(HEIGHT)):
        tick = label(low + row * step) if row % 4 == 1 or row == 0 else ""
        console.print(Text.assemble(f"{tick:>9} |", *grid[row]))
    console.print(Text(f"{'':>9} +{'-' * width}\n{'':>11}{ends[0]} {ends[1]:>{max(1, width - 6)}}"))
    console.print(Text.assemble(*(Text.assemble("  ", m, f" {name}") for name, _, m in drawn)))


@contextmanager
def progress_bar(title: str, total: int, *, quiet: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount done. A log gets a line at each quarter instead."""
    if sys.stderr.isatty():
        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    told = 0

    def tell(done: int) -> None:
        nonlocal told
        if not quiet and (quarter := 4 * done // total) > told:
            told = quarter
            print(f"{title}: {25 * quarter}%", file=sys.stderr)

    yield tell
