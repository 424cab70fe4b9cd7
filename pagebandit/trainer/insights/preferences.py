"""The test of whether a variant does better for some visitors than it does for the others."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.trainer.insights.baseline import ODDS, Baseline
from pagebandit.trainer.insights.contrast import WORTH_TESTING, Contrast
from pagebandit.trainer.insights.sample import Sample

BORNE_OUT = 0.05  # the p-value that a finding needs on a portion of its evidence alone
# Log-likelihoods, by which a variant must beat a rival explanation, or else add to it. Lower bars
# give more rules, and more that name the wrong feature.
BETTER, NEEDED_TOO = 2.0, 5.0


class Preferences:
    def __init__(self, sample: Sample, centred: Array, baseline: Baseline) -> None:
        """`centred` is as `centred_with_holdout` gives it."""
        self._sample, self.centred, self.baseline = sample, centred, baseline

    def knowing(self, terms: Sequence[Array]) -> "Preferences":
        return Preferences(self._sample, self.centred, self.baseline.knowing(terms))

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast(self.centred, self.baseline.residuals, self.baseline.variances)

    def test(self, members: Array, column: int, rows: Array, level: float) -> float | None:
        """The p-value, if it is below `level`.

        The holdout differs in every feature at once, so it cannot say which of them the members
        care about. The variant's own draws must bear that out.
        """
        if self.contrast.scores(members)[column] < WORTH_TESTING:
            return None
        own = self._sample.centred[:, column]
        if self.baseline.test(members * own, [members, own], rows, BORNE_OUT, [ODDS]) is None:
            return None
        return self.baseline.test(*self._pattern(members, column), rows, level)

    def pinned(self, members: Array, column: int) -> bool:
        """Whether this variant explains the members better than any of another feature does.

        Variants that a learner always shows together cannot be told apart, however plain it is
        that the members like the page.
        """
        sample, scores = self._sample, np.abs(self.contrast.scores(members))
        features, own = sample.features, members & sample.shown[:, column]
        for feature in set(features[scores >= WORTH_TESTING]) - {features[column]}:
            rival = members & sample.shown[:, np.where(features == feature, scores, 0).argmax()]
            alone, instead, both = (
                self.baseline.likelihood([members, *terms])
                for terms in ([own], [rival], [own, rival])
            )
            if alone - instead < BETTER and both - instead < NEEDED_TOO:
                return False
        return True

    def holds(self, members: Array, column: int, rows: Array) -> bool:
        """Whether these rows alone bear it out."""
        pattern, besides = self._pattern(members, column)
        return self.baseline.test(pattern, besides, rows, BORNE_OUT, [ODDS]) is not None

    def _pattern(self, members: Array, column: int) -> tuple[Array, list[Array]]:
        features = self._sample.features
        rivals = self.centred.T[np.flatnonzero(features == features[column])]
        return members * self.centred[:, column], [members, *rivals]
