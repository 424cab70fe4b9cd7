"""An audience with random tastes, made to fit any experiment."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.policy.network import sigmoid
from pagebandit.model.refusal import Refusal
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.population import LEVELS, Population
from pagebandit.trainer.offline.tastes import EFFECT, ORDER_VALUE, AudienceKind

TASTE_FIELDS = 2  # the other context fields are noise
# A persona is one of these tastes, in either the first or the second half of the run.
TASTES = LEVELS**TASTE_FIELDS
# This share clicks through each of a funnel's control pages, unless the conversion rate needs more.
CLICK_THROUGH = 0.5


class HiddenAudience(Audience):
    """`rate` is the control page's conversion rate, and `order_value` is its mean order."""

    def __init__(
        self,
        experiment: Experiment,
        kind: AudienceKind = "mixed",
        rate: float = 0.05,
        seed: int = 0,
        *,
        effect: float = EFFECT,
        order_value: float = ORDER_VALUE,
        lag: float = 0.0,
    ) -> None:
        fields, sizes = len(experiment.definition.context), experiment.sizes
        if kind == "context" and not fields:
            raise Refusal("needs at least one field under [context]", "--audience context")
        if kind == "interacting" and len(sizes) < 2:
            raise Refusal("needs at least two features", "--audience interacting")
        rng = np.random.default_rng([seed, 0])
        self.lag, self._population = lag, Population(experiment)
        self._starts, slots = experiment.starts, sum(sizes)
        self._fields = rng.permutation(fields)[:TASTE_FIELDS]
        control = experiment.control + self._starts

        # The effect is divided among the things that taste depends on, so that the variants' total
        # spread is the same for every kind of audience.
        personal = len(self._fields) * (kind in ("context", "mixed"))
        paired = len(sizes) > 1 and kind in ("interacting", "mixed")
        part = effect / (1 + personal + paired) ** 0.5
        own = rng.normal(0, part, (2, 1, slots))  # (halves, tastes, variant slots)
        own = own[[0, int(kind == "changing")]].repeat(TASTES, axis=1)
        for place in range(personal):
            levels = np.arange(TASTES) // LEVELS**place % LEVELS
            own += rng.normal(0, part, (LEVELS, slots))[levels]
        self._own = own.reshape(-1, slots)
        # Each feature interacts with the next, in a funnel also across steps.
        self._pairs = rng.normal(0, part, (slots, slots)) * paired

        steps = np.repeat([feature.step for feature in experiment.features], sizes)
        clicks, values = rng.normal(0, effect, (2, slots))
        self._clicks = (clicks - clicks[control].repeat(sizes)) * (steps == np.c_[: steps.max()])
        self._values = (values - values[control].repeat(sizes)) / 2
        self._order_value = order_value if experiment.definition.currency else 0.0
        through = max(CLICK_THROUGH, rate ** (1 / experiment.step_count))
        self._click_base = np.log(through / (1 - through))

        self._base = np.zeros(2)
        for half in range(2):
            _, personas = self.arrive(np.full(2000, half), rng)
            logits = self._logits(personas, np.tile(experiment.control, (len(personas), 1)))
            self._base[half] = _offset(logits, rate / through ** (experiment.step_count - 1))

    def arrive(self, progress: Array, rng: np.random.Generator) -> tuple[list[Context], Array]:
        contexts, levels = self._population.draw(len(progress), rng)
        tastes = levels[:, self._fields] @ LEVELS ** np.arange(len(self._fields))
        return contexts, tastes + TASTES * (progress >= 0.5)

    def rates(self, personas: Array, pages: Pages) -> Array:
        return sigmoid(self._base[personas // TASTES] + self._logits(personas, pages))

    def onward(self, step: int, personas: Array, pages: Pages) -> Array:
        return sigmoid(self._click_base + self._clicks[step, pages + self._starts].sum(axis=1))

    def order_values(self, personas: Array, pages: Pages) -> Array:
        return np.asarray(self._order_value * np.exp(self._values[pages + self._starts].sum(1)))

    def _logits(self, personas: Array, pages: Pages) -> Array:
        slots = pages + self._starts
        paired = self._pairs[slots[:, :-1], slots[:, 1:]].sum(axis=1)
        return np.asarray(self._own[personas[:, None], slots].sum(axis=1) + paired)


def _offset(logits: Array, rate: float) -> float:
    """What to add to the log-odds for a mean of `rate`, by bisection."""
    low, high = -60.0, 60.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if sigmoid(logits + middle).mean() < rate else (low, middle)
    return low
