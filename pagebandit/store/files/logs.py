"""A log: a file with a row for each visit, its context, its page and what came of it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import (
    CLEANERS,
    LARGEST_NUMBER,
    Context,
    Value,
    category,
    flag,
)
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.summary_rows import Row
from pagebandit.store.files.tables import TableFile

MOST_ROWS = 2_000_000  # A log is held in memory, to be put in order of time.
LEAST_PROBABILITY = 1e-37  # This is about the least that a visit can store.
OWN_COLUMNS = (
    "visit_id", "time", "step", "group", "probability", "retired", "converted", "value", "lag",
)  # fmt: skip
# A log counts as evenly split while no variant's count is further from its due than this share plus
# this many standard errors.
UNEVEN_SHARE, UNEVEN_ERRORS = 0.02, 4
YES_NO = {"yes": True, "y": True, "no": False, "n": False}


class Log(Struct, frozen=True):
    """In order of time. Without times, it is in the file's order and `visits.seen` is all NaN."""

    visits: Visits  # probabilities are NaN if the file has none
    labels: Labels
    steps: Array
    groups: Array  # (visits,) text, empty if the file has none
    ids: Array  # (visits,) likewise
    usable: Array  # (visits,) False where the page has a variant that the experiment does not

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def has_probabilities(self) -> bool:
        return not np.isnan(self.visits.probabilities[0])

    def take(self, rows: Array) -> "Log":
        plain = (column[rows] for column in (self.steps, self.groups, self.ids, self.usable))
        return Log(self.visits.take(rows), self.labels.take(rows), *plain)


def headings(experiment: Experiment) -> tuple[dict[str, int], dict[str, int]]:
    """The slots of the features and of the fields, by column. A name that is taken is prefixed."""
    fields = {f.name: s for s, f in enumerate(experiment.fields) if not (f.retired or f.segment)}
    uses = Counter([*OWN_COLUMNS, *experiment.live_features, *fields])
    features, context = (
        {name if uses[name] == 1 else prefix + name: slot for name, slot in slots.items()}
        for prefix, slots in (("variant.", experiment.live_features), ("context.", fields))
    )
    return features, context


def read_log(
    path: Path, experiment: Experiment, renamed: Mapping[str, str], *, skip_unknown: bool = False
) -> tuple[Log, list[str]]:
    """The log, and notes on what it lacks or was left out. `renamed` gives its own headings."""
    reader = _Reader(path, experiment, renamed, skip_unknown)
    rows = reader.read()
    if not rows:
        raise Refusal("the log has a header but no visits")
    contexts, pages, *rest = zip(*rows, strict=True)
    seen, probabilities, converted, values, lags, steps, usable = map(np.array, rest[:-2])
    visits = Visits(
        np.arange(len(rows)), seen, contexts, experiment.pages(list(pages)), probabilities
    )
    groups, ids = (np.array(column, object) for column in rest[-2:])
    log = Log(visits, Labels(converted, values, lags), steps, groups, ids, usable)
    lacking = [f"there is no column for {', '.join(reader.lacking)}"] if reader.lacking else []
    return log.take(seen.argsort(kind="stable")), lacking + reader.table.notes


def with_even_split(log: Log, experiment: Experiment, now: float) -> Log:
    """Gives a log without probabilities those of an even split over the allowed pages."""
    even = [1 / allowed.count for allowed in _allowed(log, experiment, now)]
    return replace(log, visits=replace(log.visits, probabilities=np.array(even)))


def check_even(log: Log, experiment: Experiment, now: float) -> None:
    """Refuses a log whose variants are further from an even split than chance explains."""
    log = log.take(np.flatnonzero(log.usable & (log.groups != HOLDOUT)))
    rows = Counter(_allowed(log, experiment, now))
    if not rows:
        return
    starts = next(iter(rows)).starts
    expected = np.sum([count * allowed.shares for allowed, count in rows.items()], axis=0)
    shown = np.bincount((log.visits.pages + starts).ravel(), minlength=len(expected))
    spread = np.sqrt(np.maximum(expected * (1 - expected / len(log)), 1))
    excess = np.abs(shown - expected) - UNEVEN_SHARE * expected - UNEVEN_ERRORS * spread
    if excess.max() > 0:
        slot = int(excess.argmax())
        position = int(starts.searchsorted(slot, side="right")) - 1
        feature = experiment.features[position]
        variant = feature.variants[slot - starts[position]]
        raise Refusal(
            f"the log is far from even: {feature.name}={variant.name} is on {shown[slot]:,} of "
            f"{len(log):,} rows, where an even split would give about {expected[slot]:,.0f}; "
            "add a column 'probability'",
            "--even",
        )


def _allowed(log: Log, experiment: Experiment, now: float) -> Iterator[Allowed]:
    rules = [Rules(experiment.view(step)) for step in range(experiment.step_count)]
    seen = np.nan_to_num(log.visits.seen, nan=now)
    visits = zip(log.steps.tolist(), log.visits.contexts, seen.tolist(), strict=True)
    return (rules[step].allowed(context, at) for step, context, at in visits)


class _Reader:
    def __init__(
        self, path: Path, experiment: Experiment, renamed: Mapping[str, str], skip_unknown: bool
    ) -> None:
        self._experiment, self._skip_unknown = experiment, skip_unknown
        self._features, self._fields = headings(experiment)
        named = {name: name for name in (*self._features, *self._fields, *OWN_COLUMNS)}
        for name in renamed.keys() - named.keys():
            raise Refusal(f"there is no {name!r}; there are: {', '.join(named)}", "--column")
        # A heading that `--column` has assigned is not also read as the column of its own name.
        named = {n: n for n in named if n not in renamed.values()} | dict(renamed)
        goal, funnel = experiment.definition.goal, experiment.step_count > 1
        self.table = table = TableFile(path, [*renamed.values()], [*named.values(), goal])
        if "converted" not in table.columns and goal not in named.values():
            named["converted"] = renamed.get("converted", goal)
        self._columns = {
            name: heading for name, heading in named.items() if heading in table.columns
        }
        needed = ["converted", *(["step"] if funnel else self._features)]
        if missing := [name for name in needed if name not in self._columns]:
            raise Refusal(
                f"there is no column {missing[0]!r}; name it with --column {missing[0]}=HEADING. "
                f"The columns are {', '.join(repr(name[:40]) for name in table.columns[:20])}"
            )
        self.lacking = [name for name in self._fields if name not in self._columns]
        # Spreadsheets change the case of words such as true, and write 7 as 7.0.
        self._variants = [
            {_loose(name): slot for name, slot in feature.live.items()} | feature.live
            for feature in experiment.features
        ]
        self._shown = [
            {
                n: slot
                for n, slot in self._features.items()
                if experiment.features[slot].step == step
            }
            for step in range(experiment.step_count)
        ]
        self._cleaners = [
            (name, slot, CLEANERS[experiment.fields[slot].kind])
            for name, slot in self._fields.items()
            if name in self._columns
        ]

    def read(self) -> list[tuple[object, ...]]:
        fields, columns = self._experiment.fields, self._columns
        numbers = [name for name, slot in self._fields.items() if fields[slot].kind == "number"]
        numbers += ["probability", "value", "lag"]
        rows: list[tuple[object, ...]] = []
        for line, cells in self.table.rows(
            ids=[columns["visit_id"]] if "visit_id" in columns else [],
            numbers=[columns[name] for name in numbers if name in columns],
            times=[columns["time"]] if "time" in columns else [],
        ):
            if len(rows) == MOST_ROWS:
                raise Refusal(f"a log may hold at most {MOST_ROWS:,} visits; split it")
            try:
                rows.append(self._visit({name: cells[head] for name, head in columns.items()}))
            except Refusal as refusal:
                heading = columns.get(refusal.field or "", refusal.field or "")
                raise Refusal(refusal.message, self.table.where(line, heading)) from None
        return rows

    def _visit(self, row: Row) -> tuple[object, ...]:
        steps = self._experiment.definition.steps
        if len(steps) > 1 and row["step"] not in steps:
            raise Refusal(f"must be one of the steps: {', '.join(steps)}", "step")
        step = steps.index(row["step"]) if len(steps) > 1 else 0
        page = None if _flag(row.get("retired"), "retired") else self._page(row, step)
        probability, seen = row.get("probability", np.nan), row.get("time", np.nan)
        if probability is None or probability < LEAST_PROBABILITY or probability > 1:
            raise Refusal("must be above 0 and at most 1", "probability")
        if seen is None:
            raise Refusal("is empty; give every visit a time, or drop the column", "time")
        converted = bool(_flag(row["converted"], "converted"))
        value, lag = (_amount(row, name) * converted for name in ("value", "lag"))
        return (
            self._context(row), page or self._experiment.control.tobytes(), seen, probability,
            converted, value, lag, step, page is not None, row.get("group") or "",
            row.get("visit_id") or "",
        )  # fmt: skip

    def _page(self, row: Row, step: int) -> bytes | None:
        page = bytearray(self._experiment.control)
        for name, slot in self._shown[step].items():
            text, variants = row.get(name) or "", self._variants[slot]
            if (variant := variants.get(text)) is None:
                variant = variants.get(_loose(text))
            if variant is None and self._skip_unknown:
                return None
            if variant is None:
                known = ", ".join(self._experiment.features[slot].live)
                raise Refusal(
                    f"{text[:64]!r} is none of the variants ({known}); correct it, or leave such "
                    "rows out with --skip-unknown",
                    name,
                )
            page[slot] = variant
        return bytes(page)

    def _context(self, row: Row) -> Context:
        values: list[Value] = [None] * len(self._experiment.fields)
        for name, slot, clean in self._cleaners:
            values[slot] = (_flag if clean is flag else clean)(row[name], name)
        for slot, holds in self._experiment.segments.items():
            values[slot] = holds(tuple(values))
        return tuple(values)


def _loose(name: str) -> str | None:
    return category(name.removesuffix(".0"), "variant")


def _flag(text: str | None, column: str) -> bool | None:
    return YES_NO[text.lower()] if text and text.lower() in YES_NO else flag(text, column)


def _amount(row: Row, column: str) -> float:
    amount: float = row.get(column) or 0.0
    if not 0 <= amount <= LARGEST_NUMBER:
        raise Refusal(f"must be between 0 and {LARGEST_NUMBER:g}", column)
    return amount
