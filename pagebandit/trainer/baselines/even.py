"""The full factorial multivariate test: every allowed page always gets the same share.

It also counts outcomes, so that a fixed group can take over its best page.
"""

import numpy as np
from msgspec import field

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.policy.fixed_policy import EvenPolicy
from pagebandit.model.policy.page_search import plan_search
from pagebandit.trainer.baselines.base import VARIANT_SPREAD, BaselineState, Classic
from pagebandit.trainer.baselines.tally import Tally, page_keys, slot_keys, variant_keys

# With more pages than this, none gets enough visits, so only variants are counted.
MOST_PAGES = 2048
PAGE_SPREAD = 0.15  # how far a page strays from the sum of its variants, relative to the mean


class EvenState(BaselineState, kw_only=True):
    variants: Tally = field(default_factory=Tally)
    pages: Tally = field(default_factory=Tally)


class EvenLearner(Classic[EvenState]):
    blank = EvenState

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        self.state.variants.add(variant_keys(visits.pages), labels, shown, sign)
        if self.allowed.count <= MOST_PAGES:
            self.state.pages.add(page_keys(visits.pages), labels, shown, sign)

    def publish(self, now: float) -> EvenPolicy:
        state, allowed = self.state, self.allowed
        variants = state.variants.read(slot_keys(allowed.sizes)[0], self.revenue)
        if not variants.mean:
            return EvenPolicy(self.experiment.control)
        effects = variants.shrunk(VARIANT_SPREAD) - variants.mean
        if allowed.count > MOST_PAGES:
            return EvenPolicy(plan_search(allowed, {}).best(effects[None, None])[0, 0])
        expected = variants.mean + effects[allowed.pages + allowed.starts].sum(axis=1)
        counted = state.pages.read(page_keys(allowed.pages), self.revenue)
        return EvenPolicy(allowed.pages[np.argmax(counted.shrunk(PAGE_SPREAD, expected))])
