"""What the tempering, the cooling and the bonus of the posterior draws each gain.

    python -m benchmarks.tempering [--features 6000]

Each is worth a few percent, which the real learner would need thousands of runs to show. So this is
a model of one feature: Poisson counts, a normal prior, and draws made by the learner's own rule
and constants. Runs have 1,500 to 6,000 conversions. A part that is switched off gets the best of
several temperatures in its place. Scores are as in the arena.
"""

import argparse

import numpy as np

from pagebandit.trainer.network import bank

VARIANTS, PRIOR_SPREAD, DRAWS = 3, 0.17, 8
EDGES = np.unique(np.r_[0, np.geomspace(10, 6000, 70), 1500, 3000].round())  # conversions
ENDS = np.isin(EDGES[1:], [1500, 3000, 6000])


def losses(features, temperature, bonus, cooling):
    """(features, run lengths), as shares of what an even split loses on average."""
    rng = np.random.default_rng(0)
    spreads = PRIOR_SPREAD * rng.lognormal(0, 0.5, (features, 1))
    rates = np.exp(spreads * rng.normal(size=(features, VARIANTS)))
    rates /= rates.mean(axis=1, keepdims=True)
    won, due, lost = np.zeros_like(rates), np.zeros_like(rates), [np.zeros(features)]
    for conversions, more in zip(EDGES, np.diff(EDGES), strict=False):
        seen, variances = np.log((won + 0.5) / (due + 0.5)), 1 / (PRIOR_SPREAD**-2 + due)
        weights = due * variances + 1e-9
        centre = (weights * seen).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        errors = np.sqrt(variances) * (bank.warmth(conversions) if cooling else 1.0)
        noise = temperature * rng.standard_normal((DRAWS, *rates.shape), np.float32)
        best = (due * variances * (seen - centre) + errors * (bonus + noise)).argmax(axis=2)
        shown = more * (best[..., None] == np.arange(VARIANTS)).mean(axis=0)
        won, due = won + rng.poisson(shown * rates), due + shown
        lost.append(lost[-1] + (shown * (rates.max(axis=1, keepdims=True) - rates)).sum(axis=1))
    return np.array(lost[1:])[ENDS].T / EDGES[1:][ENDS] / (rates.max(axis=1) - 1).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--features", type=int, default=6000)
    features = parser.parse_args().features
    whole = losses(features, bank.OWN_TEMPERATURE, bank.OPTIMISM, True).mean(axis=1)
    print(f"{'as shipped':12} {whole.mean():.4f}")
    for name, temperatures, bonus, cooling in [
        ("no bonus", (0.55, 0.7, 0.85), 0.0, True),
        ("no cooling", (0.3, 0.46, 0.6), bank.OPTIMISM, False),
        ("plain", (1.0,), 0.0, False),
    ]:
        tried = {t: losses(features, t, bonus, cooling).mean(axis=1) for t in temperatures}
        best = min(tried, key=lambda t: tried[t].mean())
        error = (tried[best] - whole).std() / features**0.5
        print(f"{name:12} {tried[best].mean():.4f} ± {error:.4f}, at a temperature of {best}")
