"""What the tempering and the cooling of the posterior draws each gain.

    python -m benchmarks.tempering [--features 6000]

Each is worth a few percent, which the real learner would need thousands of runs to show. So this is
a model of one feature: Poisson counts, a normal prior whose spread is learned, and draws made with
the learner's own constants. Runs have 1,500 to 6,000 conversions. Scores are as in the arena.
"""

import argparse

import numpy as np
from scipy.special import softmax

from pagebandit.trainer.network import bank
from pagebandit.trainer.network.spreads import FAMILIES, VARIANCES

VARIANTS, USUAL_SPREAD, DRAWS = 3, 0.17, 8
EDGES = np.unique(np.r_[0, np.geomspace(10, 6000, 70), 1500, 3000].round())  # conversions
ENDS = np.isin(EDGES[1:], [1500, 3000, 6000])
SPREAD_CHANCES = softmax(FAMILIES["own"].log_prior) @ FAMILIES["own"].chances + 1e-300


def centred(seen, weights):
    return seen - (weights * seen).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)


def posterior(won, due):
    """The means and variances of the variants' log effects, each (features, variants)."""
    seen, precisions = np.log((won + 0.5) / (due + 0.5)), (won + due) / 2 + 1e-6
    weights = 1 / (VARIANCES[:, None, None] + 1 / precisions)
    fits = (np.log(weights) - weights * centred(seen, weights) ** 2).sum(axis=2)
    fits = (fits - np.log(weights.sum(axis=2))) / 2 + np.log(SPREAD_CHANCES)[:, None]
    prior = (VARIANCES @ softmax(fits, axis=0))[:, None]
    variances = 1 / (1 / prior + precisions)
    return variances * precisions * centred(seen, 1 / (prior + 1 / precisions)), variances


def losses(features, temperature, cooling):
    """(features,), as shares of what an even split loses on average."""
    rng = np.random.default_rng(0)
    spreads = USUAL_SPREAD * rng.lognormal(0, 0.5, (features, 1))
    rates = np.exp(spreads * rng.normal(size=(features, VARIANTS)))
    rates /= rates.mean(axis=1, keepdims=True)
    won, due, lost = np.zeros_like(rates), np.zeros_like(rates), [np.zeros(features)]
    for conversions, more in zip(EDGES, np.diff(EDGES), strict=False):
        means, variances = posterior(won, due)
        errors = np.sqrt(variances) * temperature * (bank.warmth(conversions) if cooling else 1.0)
        best = (means + errors * rng.standard_normal((DRAWS, *rates.shape))).argmax(axis=2)
        shown = more * (best[..., None] == np.arange(VARIANTS)).mean(axis=0)
        won, due = won + rng.poisson(shown * rates), due + shown
        lost.append(lost[-1] + (shown * (rates.max(axis=1, keepdims=True) - rates)).sum(axis=1))
    shares = np.array(lost[1:])[ENDS].T / EDGES[1:][ENDS] / (rates.max(axis=1) - 1).mean()
    return shares.mean(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--features", type=int, default=6000)
    features = parser.parse_args().features
    whole = losses(features, bank.TEMPERATURE, True)
    print(f"{'as shipped':12} {whole.mean():.4f}")
    for name, temperatures in {"no cooling": (0.5, 0.65, 0.8), "plain": (1.0,)}.items():
        tried = {t: losses(features, t, False) for t in temperatures}
        best = min(tried, key=lambda t: tried[t].mean())
        error = (tried[best] - whole).std() / features**0.5
        print(f"{name:12} {tried[best].mean():.4f} ± {error:.4f}, at a temperature of {best}")
