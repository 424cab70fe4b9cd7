"""The filter bubble: how much variety a segment still sees."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Variety
from pagebandit.trainer.insights.sample import Sample

FEWEST, MOST = 20, 1000  # visits at either end of the segment's history


def variety(members: Array, sample: Sample) -> Variety | None:
    experiment = sample.experiment
    pages = sample.pages[members & ~sample.held]
    if (count := min(len(pages) // 4, MOST)) < FEWEST:
        return None
    slots = list(experiment.live_features.values())
    first, latest = pages[:count], pages[-count:]
    _, where, counts = np.unique(latest[:, slots], axis=0, return_index=True, return_counts=True)
    shares, effective = {}, {}
    for name, slot in experiment.live_features.items():
        feature = experiment.features[slot]
        shown = np.bincount(latest[:, slot], minlength=len(feature.variants))
        shares[name] = {variant: float(shown[at] / count) for variant, at in feature.live.items()}
        effective[name] = _effective_number(shown)
    top = experiment.variants(latest[where[counts.argmax()]])
    return Variety(
        visits=count,
        pages=_effective_number(counts),
        pages_at_first=_effective_number(np.unique(first[:, slots], axis=0, return_counts=True)[1]),
        variants=effective,
        shares=shares,
        top_page={name: variant.name for name, variant in top.items()},
        top_share=float(counts.max() / count),
    )


def _effective_number(counts: Array) -> float:
    """The exponential of the entropy."""
    shares = counts[counts > 0] / counts.sum()
    return float(np.exp(-shares @ np.log(shares)))
