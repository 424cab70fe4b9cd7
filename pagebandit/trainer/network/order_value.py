"""Quasi-Poisson regression (quasi-likelihood; Wedderburn, 1974) of an order's value.

It has the same terms and priors as the conversion rate's model, and is fitted on orders alone. Far
below one half, a sigmoid is nearly an exponential. With the values scaled down that far, the
logistic loss becomes a quasi-Poisson loss, which estimates the *mean* value whatever the values'
distribution.
"""

import numpy as np
from msgspec import Struct

from pagebandit.model.policy.network import Body
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.design_matrix import matrix_of
from pagebandit.trainer.network.empirical_bayes import Hyperparameters
from pagebandit.trainer.network.fitting import fit
from pagebandit.trainer.network.levels import Levels
from pagebandit.trainer.network.posterior import Posterior
from pagebandit.trainer.network.terms import head_terms

HEADROOM = 50.0  # Values are divided by this many mean orders, to keep the sigmoid small.
# An order counts for at most the larger of this many median orders and this quantile. Higher caps
# credit a variant more fully for large orders, and let one of them sway it further.
CAP_MEDIANS, CAP_QUANTILE = 6.0, 0.995
# The dispersion (variance over squared mean) is shrunk towards 1 with the weight of this many
# orders.
PRIOR_ORDERS = 3.0
LEAST_DISPERSION = 0.05


class OrderValue(Struct, frozen=True):
    posterior: Posterior
    scale: float


def fit_order_value(
    buffer: Buffer, body: Body, levels: Levels, last: OrderValue | None, rng: np.random.Generator
) -> OrderValue | None:
    """Returns None until an order has had a value. A conversion without one is worth nothing."""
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
    # Negative trials would make the loss concave. So the refund of an order that has left the
    # buffer removes no trial, and takes away only the difference between its value and a mean
    # order's.
    trials = np.maximum(weights, 0) * HEADROOM
    won = weights * (values / mean - (weights < 0))
    levels = Levels(levels.cuts)
    matrix = matrix_of(orders, body, levels, trials.astype(np.float32), won.astype(np.float32))
    logits = np.full(len(matrix.tallies.rows), -np.log(HEADROOM - 1), np.float32)
    hyperparameters = last.posterior.hyperparameters if last else Hyperparameters()
    found = fit(body, head_terms(body, False, {}), levels, matrix, logits, hyperparameters, rng)
    return OrderValue(found, HEADROOM * mean)
