"""Scores a file of visitors, a batch at a time."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from pagebandit.cli.app import note
from pagebandit.model.experiment.context import Context
from pagebandit.model.explain.scoring import Scorer
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.summary_rows import Row
from pagebandit.store.files.tables import TableFile

BATCH = 2000
RATE, SPEND, VARIANT = "predicted_rate", "predicted_spend", "variant."


class ScoredFile:
    """A file's own columns, and after them each visitor's page and scores."""

    def __init__(self, path: Path, scorer: Scorer, variants: Mapping[str, str]) -> None:
        self._scorer, self._variants = scorer, variants
        kinds = {field.name: field.kind for field in scorer.fields.values()}
        self._table = TableFile(path, optional=kinds)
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
        lines = self._table.rows(numbers=self._numbers)
        while batch := list(islice(lines, BATCH)):
            scores = self._scorer.score([self._context(*line) for line in batch], self._variants)
            yield [
                row
                | {VARIANT + feature: variant for feature, variant in score.variants.items()}
                | {RATE: round(score.rate, 6), SPEND: score.spend and round(score.spend, 4)}
                for (_, row), score in zip(batch, scores, strict=True)
            ]
        for text in self._table.notes:
            note(text)

    def _context(self, line: int, row: Row) -> Context:
        try:
            return self._scorer.context(row)
        except Refusal as refusal:
            column = (refusal.field or "").removeprefix("context.")
            raise Refusal(refusal.message, self._table.where(line, column)) from None
