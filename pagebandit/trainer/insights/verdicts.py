"""Each segment against its own share of the holdout: keep, switch, split or wait."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Estimate, HoldoutComparison, Verdict
from pagebandit.model.explain.reported import Reported
from pagebandit.model.formatting import lift_text
from pagebandit.model.stats.intervals import ALPHA
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.contrast import WORTH_TESTING, Contrast
from pagebandit.trainer.insights.lifts import lift
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.segments import AnalysedSegment

# No lift can be shown to be exactly nil, so "it does not beat the holdout" means "not by this".
WORTHWHILE = 0.05
Levels: TypeAlias = Sequence[
    tuple[AnalysedSegment, float]
]  # parts, each with its test's two-sided level


def settled_centred(sample: Sample) -> Array:
    """(visits,): the centred group, but 0 for visits whose outcome window is still open."""
    return np.asarray(sample.centred_group * sample.settled)


class Judge:
    def __init__(self, sample: Sample, baseline: Baseline, reported: Reported) -> None:
        self._sample, self._baseline, self._centred = sample, baseline, settled_centred(sample)
        self._reported = reported
        # Counting later conversions would favour older visits, and pages that sell sooner.
        self._converted = sample.converted * (sample.labels.lags <= sample.window)
        self._outcomes = self._converted * (sample.labels.values if sample.by_revenue else 1)

    def verdicts(
        self,
        audiences: Sequence[AnalysedSegment],
        parts: Sequence[AnalysedSegment],
        ruled: Sequence[AnalysedSegment],
    ) -> list[Verdict]:
        """A split may run along `parts`, or along the `ruled` ones, for which a rule has held.

        Everyone comes first, and gets half of the budget for splits. A segment that the report has
        too gets the report's lift. The intervals of the others hold all at once.
        """
        others, verdicts = len(audiences) - 1, []
        for index, audience in enumerate(audiences):
            share = 1 / 2 / others if index else 1 / 2 if others else 1
            # Halved between named and discovered parts. A prior pays for the search for its part.
            levels = [(part, share * budget.SPLITS / 2 * part.prior) for part in parts]
            levels += [(part, share * budget.AFTER_A_RULE / len(ruled)) for part in ruled]
            verdicts.append(self._verdict(audience, levels, ALPHA / others if index else ALPHA))
        return verdicts

    def _verdict(self, audience: AnalysedSegment, levels: Levels, alpha: float) -> Verdict:
        evidence = self._evidence(audience.name, audience.members & audience.fair, alpha)
        reported = self._reported.lift_of(audience.reported_as, int(audience.members.sum()))
        evidence = replace(evidence, lift=Estimate.of(reported) or evidence.lift)
        if (gain := evidence.lift) is None:
            return Verdict("wait", self._why_unknown(evidence), evidence)
        if split := self._split(audience, levels):
            part, rest = split
            reason = (
                f"It works only for one part, {part.who}: {lift_text(part.lift)} over the "
                f"holdout, against {lift_text(rest.lift)} for the rest."
            )
            return Verdict("split", reason, evidence, part, rest)
        if gain.low > 0:
            return Verdict("keep", f"It beats the holdout: {lift_text(gain)}.", evidence)
        if gain.high < WORTHWHILE:
            reason = f"It does not beat the holdout: {lift_text(gain)}. Try another variant."
            return Verdict("switch", reason, evidence)
        return Verdict("wait", f"Too early to say: {lift_text(gain)} over the holdout.", evidence)

    def _split(
        self, whole: AnalysedSegment, levels: Levels
    ) -> tuple[HoldoutComparison, HoldoutComparison] | None:
        """A part that beats the holdout, and by more than the rest, which shows no lift."""
        centred, baseline = self._centred, self._baseline
        rows = whole.members & whole.fair
        contrast = Contrast(centred[rows, None], baseline.residuals[rows], baseline.variances[rows])
        screened = [(contrast.scores(part.members[rows])[0], part, level) for part, level in levels]
        # The likeliest comes first. Of a part and its complement, that is the one that gains.
        screened.sort(key=lambda s: -(s[0] ** 2 / 2 + np.log(s[1].prior) + 0.01 * (s[0] > 0)))
        for score, part, level in screened:
            if abs(score) < WORTH_TESTING:
                continue
            names = [part.name, part.others][:: 1 if score > 0 else -1]
            better = part.members == (score > 0)
            works = self._evidence(names[0], rows & better, ALPHA)
            rest = self._evidence(names[1], rows & ~better, ALPHA)
            if not (works.lift and rest.lift and rest.lift.low <= 0 < works.lift.low):
                continue
            # A rest that merely has too few visits is no evidence that it does not work there.
            if rest.lift.high >= works.lift.estimate:
                continue
            if baseline.test(better * centred, [better, centred], rows, level / 2) is not None:
                return works, rest
        return None

    def _evidence(self, who: str, rows: Array, alpha: float) -> HoldoutComparison:
        centred, converted = self._centred[rows], self._converted[rows]
        return HoldoutComparison(
            who,
            int((centred > 0).sum()),
            int(converted[centred > 0].sum()),
            int((centred < 0).sum()),
            int(converted[centred < 0].sum()),
            lift(centred, self._outcomes[rows], alpha),
        )

    def _why_unknown(self, evidence: HoldoutComparison) -> str:
        if not self._sample.holdout_shares.any():
            return "There is no holdout to compare with; set `holdout` above 0."
        if not self._sample.settled.any():
            return "No visit is older than the outcome window yet."
        return (
            f"Too few conversions: {evidence.conversions:,} of {evidence.visits:,} visits, and "
            f"{evidence.holdout_conversions:,} of {evidence.holdout_visits:,} in the holdout."
        )
