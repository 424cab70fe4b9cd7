"""Scores a file of visitors, a batch at a time."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice, pairwise
from pathlib import Path

from pagebandit.cli.app import note
from pagebandit.model.experiment.context import Context
from pagebandit.model.explain.scoring import Scorer
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.spellings import number_readings
from pagebandit.store.files.tables import Row, Table

BATCH = 2000
RATE, SPEND, VARIANT = "predicted_rate", "predicted_spend", "variant."
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class ScoredFile:
    """A file's own columns, and after them each visitor's page and scores."""

    def __init__(self, path: Path, scorer: Scorer, variants: Mapping[str, str]) -> None:
        self._scorer, self._variants = scorer, variants
        kinds = {field.name: field.kind for field in scorer.fields.values()}
        self._table = Table(path, optional=kinds)
        self._numbers = [name for name, kind in kinds.items() if kind == "number"]
        if missing := [name for name in kinds if name not in self._table.columns]:
            if len(missing) == len(kinds):
                raise Refusal(f"no column is named for a context field: {', '.join(missing)}")
            note(f"there is no column for {', '.join(missing)}, which is scored as missing")
        self.columns: dict[str, type] = {
            **{name: float if name in self._numbers else str for name in self._table.columns},
            **{VARIANT + name: str for name in scorer.experiment.live_features},
            RATE: float,
            SPEND: float,
        }

    def batches(self) -> Iterator[list[Row]]:
        lines = self._visitors()
        while batch := list(islice(lines, BATCH)):
            scores = self._scorer.score([self._context(*line) for line in batch], self._variants)
            yield [
                row
                | {VARIANT + feature: variant for feature, variant in score.variants.items()}
                | {RATE: round(score.rate, 6), SPEND: score.spend and round(score.spend, 4)}
                for (_, row), score in zip(batch, scores, strict=True)
            ]

    def _visitors(self) -> Iterator[tuple[int, Row]]:
        """Every row but a spreadsheet's totals, which come last."""
        lines = chain(self._table.rows(numbers=self._numbers), [(0, {})])
        for (line, row), (_, following) in pairwise(lines):
            if not following and (column := _totals_label(row)):
                note(f"{self._table.where(line, column)}: left out as a row of totals")
            else:
                yield line, row

    def _context(self, line: int, row: Row) -> Context:
        try:
            return self._scorer.context(row)
        except Refusal as refusal:
            column = (refusal.field or "").removeprefix("context.")
            raise Refusal(refusal.message, self._table.where(line, column)) from None


def _totals_label(row: Row) -> str | None:
    """The column that says "Total", in a row that holds nothing else but numbers."""
    words = {c: v for c, v in row.items() if isinstance(v, str) and not number_readings(v)}
    return next((c for c, v in words.items() if len(words) == 1 and TOTAL.fullmatch(v)), None)
