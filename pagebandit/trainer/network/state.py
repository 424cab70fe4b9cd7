"""All that the network's learner remembers, which is also its checkpoint."""

import numpy as np
from msgspec import Struct, field

from pagebandit.model.policy.network import Body, Heads
from pagebandit.model.policy.network_policy import PRIOR_LOGIT
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.changepoint import Detector
from pagebandit.trainer.network.coding import Names
from pagebandit.trainer.network.hidden import HiddenLayer
from pagebandit.trainer.network.lags import LagCurves
from pagebandit.trainer.network.levels import Levels
from pagebandit.trainer.network.order_value import OrderValue
from pagebandit.trainer.network.posterior import Posterior
from pagebandit.trainer.network.warm_start import Effects


class State(Struct, rename={"detector": "watch"}):
    seed: int
    rounds: int = 0  # with the seed, it decides every random number
    now: float = 0.0
    loss: float | None = None

    buffer: Buffer = field(default_factory=Buffer.blank)
    names: Names = []
    inherited: Effects = {}
    era: float = -np.inf  # the last change point; earlier visits are left out of the fit
    levels: Levels = Levels()
    detector: Detector | None = None
    last_seen: float = -np.inf

    # The last refit set the following, and online steps have updated the posterior since.
    body: Body = field(default_factory=Body.blank)
    posterior: Posterior | None = None
    hidden: HiddenLayer | None = None
    crossed: dict[str, list[int]] = {}  # the features of each cross, likeliest first
    order_value: OrderValue | None = None
    lags: LagCurves | None = None
    owed: list[list[int]] = []  # see `forced_exploration.py`
    rate: float = 0.5  # conversions per visit since `era`
    shown: float = 0.0  # visits since `era`
    replayed_until: float = -np.inf  # the latest visit that the hidden layer has trained on

    # These count the visits up to the last refit, those since it, and those in the open stretch.
    # `NetworkLearner._unsettle` lowers the first in order to bring refits forward.
    settled: float = 0.0
    news: float = 0.0
    stretch: int = 0

    @property
    def conversions(self) -> float:
        """Roughly the conversions since `era`, or the misses if those are rarer."""
        return self.shown * min(self.rate, 1 - self.rate)

    @property
    def heads(self) -> Heads:
        return self.posterior.heads if self.posterior else Heads.constant(PRIOR_LOGIT)

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.rounds, purpose])
