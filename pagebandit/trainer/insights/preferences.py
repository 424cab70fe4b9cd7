"""The test of whether a variant does better for some visitors than it does for the others."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.trainer.insights.baseline import ODDS, Baseline
from pagebandit.trainer.insights.contrast import WORTH_TESTING, Contrast
from pagebandit.trainer.insights.sample import Sample

BORNE_OUT = 0.05  # the p-value that a finding needs on a portion of its evidence alone


class Preferences:
    def __init__(self, sample: Sample, luck: Array, baseline: Baseline) -> None:
        """`luck` is as `whole_luck` gives it."""
        self._sample, self.luck, self.baseline = sample, luck, baseline

    def knowing(self, terms: Sequence[Array]) -> "Preferences":
        return Preferences(self._sample, self.luck, self.baseline.knowing(terms))

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast(self.luck, self.baseline.residuals, self.baseline.variances)

    def test(self, members: Array, column: int, rows: Array, level: float) -> float | None:
        """The p-value, if it is below `level`.

        The holdout differs in every feature at once, so it cannot say which of them the members
        care about. The variant's own draws must bear that out.
        """
        if self.contrast.scores(members)[column] < WORTH_TESTING:
            return None
        own = self._sample.luck[:, column]
        if self.baseline.test(members * own, [members, own], rows, BORNE_OUT, [ODDS]) is None:
            return None
        return self.baseline.test(*self._pattern(members, column), rows, level)

    def own_evidence(self, members: Array, column: int) -> float:
        """Half the squared score from the variant's own draws, which tell features apart."""
        own, baseline = self._sample.luck[:, [column]], self.baseline
        score = Contrast(own, baseline.residuals, baseline.variances).scores(members)[0]
        return max(0.0, float(score)) ** 2 / 2

    def holds(self, members: Array, column: int, rows: Array) -> bool:
        """Whether these rows alone bear it out."""
        pattern, besides = self._pattern(members, column)
        return self.baseline.test(pattern, besides, rows, BORNE_OUT, [ODDS]) is not None

    def _pattern(self, members: Array, column: int) -> tuple[Array, list[Array]]:
        features = self._sample.features
        rivals = self.luck.T[np.flatnonzero(features == features[column])]
        return members * self.luck[:, column], [members, *rivals]
