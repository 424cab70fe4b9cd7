"""Notices that the audience may have changed, and weighs whether it has.

When tastes change, the page that was best usually converts less; but so it does on a slow day. A
fall in the level therefore only raises a *doubt*: some draws then come from the visits since the
fall alone. The older visits are set aside only if the variants themselves turn out to differ.
"""

import numpy as np
from msgspec import Struct

from pagebandit.trainer.network.posterior import Posterior
from pagebandit.trainer.network.replay import LEVEL_VARIANCE

# Falls beyond the slack add up, in standard deviations, until they reach the alarm. Lower values
# notice a change sooner, and explore in vain more often.
SLACK, ALARM = 0.8, 2.5
# Log odds of a change: at the alarm, and what each stretch takes off while low or once recovered.
FIRST_ODDS, WANING, RECOVERY = -1.0, 0.1, 0.7
DISMISSED, PROVEN = -3.5, 5.0


class Watch(Struct):
    era: float = -np.inf  # visits before this time are of an audience that has gone
    fall: float = 0.0
    since: float = 0.0  # when the fall began
    doubt: float | None = None  # prior log odds of a change at `since`, once the alarm is raised

    def observe(self, posterior: Posterior, began: float) -> bool:
        """Takes in the stretch that is closing. True if that raises a doubt."""
        noise = 1 / (posterior.tie[0] + 1 / LEVEL_VARIANCE)
        drop = -posterior.level / float(np.sqrt(noise + posterior.level_variance))
        if self.doubt is not None:
            self.doubt -= WANING if drop > 0 else RECOVERY
            return False
        if self.fall == 0:
            self.since = began
        self.fall = max(0.0, self.fall + drop - SLACK)
        if self.fall > ALARM:
            self.doubt = FIRST_ODDS
        return self.doubt is not None

    def log_odds(self, posterior: Posterior) -> float:
        """That the variants' effects since the fall have nothing to do with those before."""
        if self.doubt is None or posterior.earlier is None:
            return -np.inf
        before, after = (
            e.without_level(e.tie, 1e-6) for e in (posterior.earlier, posterior.recent)
        )
        apart = before.log_marginal(posterior.prior) + after.log_marginal(posterior.prior)
        return self.doubt + apart - (before + after).log_marginal(posterior.prior)

    def settle(self, changed: bool) -> None:
        if changed:
            self.era = self.since
        self.fall, self.doubt = 0.0, None
