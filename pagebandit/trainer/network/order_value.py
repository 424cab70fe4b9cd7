"""The head for an order's value: the same terms and priors as the rate's, fitted on orders alone.

Far below one half a sigmoid is an exponential. So with values scaled down to there, the rate's
loss is a quasi-Poisson loss, which models the *mean* value whatever the values' distribution.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.policy.network import Body
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.design_matrix import replay_of
from pagebandit.trainer.network.empirical_bayes import Lessons
from pagebandit.trainer.network.fitting import fit
from pagebandit.trainer.network.levels import Levels
from pagebandit.trainer.network.posterior import Posterior
from pagebandit.trainer.network.terms import head_terms

HEADROOM = 50.0  # the scale, in mean orders
# An order counts for at most the larger of this many median orders and this quantile. Higher caps
# credit a variant more fully for large orders, and let one of them sway it further.
CAP_MEDIANS, CAP_QUANTILE = 6.0, 0.995
# The squared spread of values, relative to their mean, is taken to be 1 for this many orders more.
PRIOR_ORDERS = 3.0
LEAST_DISPERSION = 0.05


class OrderValue(Struct, frozen=True):
    posterior: Posterior
    scale: float


def fit_order_value(
    buffer: Buffer, body: Body, levels: Levels, last: OrderValue | None, rng: np.random.Generator
) -> OrderValue | None:
    """None until an order has had a value. A conversion without one counts as worth nothing."""
    orders = buffer.take(np.flatnonzero(buffer.won))
    paid = orders.values[(orders.won > 0) & (orders.values > 0)].astype(float)
    if not len(paid):
        return None
    median, high = np.quantile(paid, [0.5, CAP_QUANTILE], method="lower")
    values = np.clip(orders.values.astype(float), 0, max(CAP_MEDIANS * median, high))
    counted = np.maximum(orders.won, 0).astype(float)
    mean = counted @ values / counted.sum()
    dispersion = (counted @ (values / mean - 1) ** 2 + PRIOR_ORDERS) / (
        counted.sum() + PRIOR_ORDERS
    )
    weights = orders.won / max(dispersion, LEAST_DISPERSION)
    # A refund of an order that has left the buffer takes away its value, against a mean order's:
    # negative trials would make the loss concave.
    trials = np.maximum(weights, 0) * HEADROOM
    won = weights * (values / mean - (weights < 0))
    levels = Levels(levels.cuts)
    replay = replay_of(orders, body, levels, trials.astype(np.float32), won.astype(np.float32))
    logits = np.full(len(replay.tallies.rows), -np.log(HEADROOM - 1), np.float32)
    lessons = last.posterior.lessons if last else Lessons()
    found = fit(body, head_terms(body, False, {}), levels, replay, logits, lessons, rng)
    return OrderValue(found, HEADROOM * mean)
