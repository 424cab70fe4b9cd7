"""Each segment against its own share of the holdout: keep, switch, split or wait."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.explain.descriptions import estimate_text
from pagebandit.model.explain.insights import Evidence, Verdict
from pagebandit.model.stats.intervals import ALPHA
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.contrast import WORTH_TESTING, Contrast
from pagebandit.trainer.insights.lifts import lift
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.segments import Audience

# No lift can be shown to be exactly nil, so "it does not beat the holdout" means "not by this".
WORTHWHILE = 0.05
Levels: TypeAlias = Sequence[tuple[Audience, float]]  # parts, each with its test's two-sided level


def settled_luck(sample: Sample) -> Array:
    """(visits,): the holdout's luck, of which unsettled visits have none."""
    return np.asarray(sample.holdout_luck * sample.settled)


class Judge:
    def __init__(self, sample: Sample, baseline: Baseline) -> None:
        self._sample, self._baseline, self._luck = sample, baseline, settled_luck(sample)
        # Counting later conversions would favour older visits, and pages that sell sooner.
        self._converted = sample.converted * (sample.labels.lags <= sample.window)

    def verdicts(
        self, audiences: Sequence[Audience], parts: Sequence[Audience], ruled: Sequence[Audience]
    ) -> list[Verdict]:
        """A split may run along `parts`, or along the `ruled` ones, for which a rule has held.

        Everyone comes first. Its interval is like the report's, and it gets half of the budget for
        splits. The intervals of the others hold all at once.
        """
        others, verdicts = len(audiences) - 1, []
        for index, audience in enumerate(audiences):
            share = 1 / 2 / others if index else 1 / 2 if others else 1
            # Halved between named and discovered parts. A prior pays for the search for its part.
            levels = [(part, share * budget.SPLITS / 2 * part.prior) for part in parts]
            levels += [(part, share * budget.AFTER_A_RULE / len(ruled)) for part in ruled]
            verdicts.append(self._verdict(audience, levels, ALPHA / others if index else ALPHA))
        return verdicts

    def _verdict(self, audience: Audience, levels: Levels, alpha: float) -> Verdict:
        evidence = self._evidence(audience.name, audience.members & audience.fair, alpha)
        if (gain := evidence.lift) is None:
            return Verdict("wait", self._why_unknown(evidence), evidence)
        if split := self._split(audience, levels):
            part, rest = split
            reason = (
                f"It works only for one part, {part.who}: {estimate_text(part.lift)} over the "
                f"holdout, against {estimate_text(rest.lift)} for the rest."
            )
            return Verdict("split", reason, evidence, part, rest)
        if gain.low > 0:
            return Verdict("keep", f"It beats the holdout: {estimate_text(gain)}.", evidence)
        if gain.high < WORTHWHILE:
            reason = f"It does not beat the holdout: {estimate_text(gain)}. Try another variant."
            return Verdict("switch", reason, evidence)
        return Verdict(
            "wait", f"Too early to say: {estimate_text(gain)} over the holdout.", evidence
        )

    def _split(self, whole: Audience, levels: Levels) -> tuple[Evidence, Evidence] | None:
        """A part that beats the holdout, and by more than the rest, which shows no lift."""
        luck, baseline, splits = self._luck, self._baseline, []
        rows = whole.members & whole.fair
        contrast = Contrast(luck[rows, None], baseline.residuals[rows], baseline.variances[rows])
        for part, level in levels:
            if abs(score := contrast.scores(part.members[rows])[0]) < WORTH_TESTING:
                continue
            names = [part.name, part.others][:: 1 if score > 0 else -1]
            better = part.members == (score > 0)
            if baseline.test(better * luck, [better, luck], rows, level / 2) is None:
                continue
            works = self._evidence(names[0], rows & better, ALPHA)
            rest = self._evidence(names[1], rows & ~better, ALPHA)
            if works.lift and rest.lift and rest.lift.low <= 0 < works.lift.low:
                # A rest that merely has too few visits is no evidence that it does not work there.
                shown = rest.lift.high < works.lift.estimate
                plainly_named = 0.01 * (score > 0)  # breaks a tie with the part's complement
                worth = score**2 / 2 + np.log(part.prior) + plainly_named
                splits += [(worth, works, rest)] * shown
        return max(splits, key=lambda split: split[0])[1:] if splits else None

    def _evidence(self, who: str, rows: Array, alpha: float) -> Evidence:
        luck, converted = self._luck[rows], self._converted[rows]
        return Evidence(
            who,
            int((luck > 0).sum()),
            int(converted[luck > 0].sum()),
            int((luck < 0).sum()),
            int(converted[luck < 0].sum()),
            lift(luck, converted, alpha),
        )

    def _why_unknown(self, evidence: Evidence) -> str:
        if not self._sample.holdout_shares.any():
            return "There is no holdout to compare with; set `holdout` above 0."
        if not self._sample.settled.any():
            return "No visit is older than the outcome window yet."
        return (
            f"Too few conversions: {evidence.conversions:,} of {evidence.visits:,} visits, and "
            f"{evidence.holdout_conversions:,} of {evidence.holdout_visits:,} in the holdout."
        )
