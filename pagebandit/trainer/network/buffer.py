"""The replay buffer: a bounded, weighted sample of all visits, from which the network is refitted.

A row stands for `shown` visits and `won` conversions. The loss is linear in both, so a row with
nothing shown and `won` of +1 or -1 corrects a visit exactly, even one that was thinned away.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits, bounded
from pagebandit.model.experiment.experiment import Pages

# A larger buffer finds fainter patterns in a long experiment; checkpoints and refits grow with it.
MOST_BYTES = 3_000_000
ALWAYS_ROOM_FOR = 24_000  # The buffer holds this many rows even if they exceed `MOST_BYTES`.
# Thinning is stratified by this many fields, those with the fewest values. More would slow it and
# seldom help.
SORTED_FIELDS = 6
# Thinning fills this share of the room. A lower share thins less often, but loses more each time.
KEPT_SHARE = 0.85
# These bounds sort visits into classes by their page's propensity. Visits with a low propensity are
# the only evidence on how a context responds to the variants that it seldom sees.
BOLDNESS = (0.6, 0.2, 0.05)


class Buffer(Struct, frozen=True):
    keys: Array
    seen: Array
    marks: Array  # (rows, fields) float32, see `coding.py`
    pages: Pages
    boldness: Array  # uint8: the propensity's class, by the bounds in `BOLDNESS`
    shown: Array  # float32, as are the rest
    won: Array
    values: Array  # the value of each of the row's conversions
    lags: Array

    @classmethod
    def blank(cls, rows: int = 0) -> "Buffer":
        """Rows that count for nothing."""
        marks, pages = np.zeros((rows, 0), np.float32), np.zeros((rows, 0), np.uint8)
        nil = np.zeros(rows, np.float32)
        keys, bold = np.zeros(rows, np.int64), np.zeros(rows, np.uint8)
        return cls(keys, np.zeros(rows), marks, pages, bold, nil, nil, nil, nil)

    @classmethod
    def of(cls, visits: Visits, labels: Labels, marks: Array, shown: int, sign: int) -> "Buffer":
        """Rows that add `shown` (1 or 0) visits each, and their labels `sign` (1 or -1) times."""
        return cls(
            visits.keys.astype(np.int64),
            visits.seen.astype(float),
            marks,
            visits.pages,
            np.digitize(visits.probabilities, BOLDNESS).astype(np.uint8),
            np.full(len(visits), shown, np.float32),
            labels.converted.astype(np.float32) * sign,
            bounded(labels.values).astype(np.float32),
            bounded(labels.lags).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Buffer") -> "Buffer":
        return Buffer(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))

    @property
    def rate(self) -> float:
        """Conversions per visit, strictly between 0 and 1."""
        shown = float(self.shown.sum(dtype=float))
        return (min(max(float(self.won.sum(dtype=float)), 0), shown) + 0.5) / (shown + 1)

    def take(self, rows: Array) -> "Buffer":
        """Selects rows by their positions. A boolean mask does not work here."""
        return Buffer(*(column.take(rows, axis=0) for column in astuple(self)))

    def widened(self, fields: int, features: int) -> "Buffer":
        """Earlier visits lacked the new fields, and showed each new feature's first control."""
        more_fields, more_features = fields - self.marks.shape[1], features - self.pages.shape[1]
        if not (more_fields or more_features):
            return self
        marks = np.pad(self.marks, [(0, 0), (0, more_fields)], constant_values=np.nan)
        return replace(self, marks=marks, pages=np.pad(self.pages, [(0, 0), (0, more_features)]))

    def corrected(self, corrections: "Buffer") -> "Buffer":
        """Removes each withdrawn conversion from its row, if that is still here unweighted, and
        appends all other corrections as new rows.
        """
        withdrawn = np.flatnonzero(corrections.won < 0)
        rows = np.flatnonzero((self.won == 1) & np.isin(self.keys, corrections.keys[withdrawn]))
        won = self.won.copy()
        won[rows] = 0
        struck = (corrections.won < 0) & np.isin(corrections.keys, self.keys[rows])
        return replace(self, won=won) + corrections.take(np.flatnonzero(~struck))

    def thinned(self, rng: np.random.Generator) -> "Buffer":
        """Shrinks a full buffer by systematic sampling with unequal probabilities.

        Each kept row is weighted by one over its chance of being kept (Horvitz and Thompson, 1952),
        so every total stays right on average.
        """
        row_bytes = sum(column[:1].nbytes for column in astuple(self))
        room = max(ALWAYS_ROOM_FOR, MOST_BYTES // max(row_bytes, 1))
        if len(self) <= room:
            return self
        worth = self._surprise() * self._worth()
        chances = np.zeros(len(self))
        for _ in range(8):  # This finds the scale at which the chances, capped at 1, fill the room.
            free = chances < 1
            scale = (KEPT_SHARE * room - np.sum(~free)) / max(worth[free].sum(), 1e-30)
            chances[free] = np.minimum(1, worth[free] * scale)
        # Evenly spaced picks along this order keep the totals of each page, and of each common
        # context on it, almost exactly. Noise there would pass for an effect of the context.
        fields = sorted(self.marks.T, key=lambda marks: -len(np.unique(marks[-256:])))
        order = np.lexsort([*fields[-SORTED_FIELDS:], *self.pages.T, np.sign(self.won)])
        marks = np.floor(np.cumsum(np.r_[rng.random(), chances[order]]))
        rows = np.sort(order[np.diff(marks) > 0])
        kept, weights = self.take(rows), (1 / chances[rows]).astype(np.float32)
        return replace(kept, shown=kept.shown * weights, won=kept.won * weights)

    def discounted(self) -> "Buffer":
        """Scales the rows down to their effective sample size, which thinning has reduced.

        Otherwise the sample's noise would pass for strong evidence. A row's discount is the design
        effect (Kish, 1965) of the visits like it, whatever their outcome, so it biases no rate.
        """
        weighted = np.maximum(self.shown, np.abs(self.won)) > 1
        if not weighted.any():
            return self
        worth, rate = self._worth(), self.rate
        # Thinning leaves surprise times worth about equal in all weighted rows. Dividing that
        # common value by a row's worth gives the surprise at which such a row starts to be thinned.
        coarseness = np.median((self._surprise() * worth)[weighted]) / worth
        effect = (np.maximum(coarseness, rate) + np.maximum(coarseness, 1 - rate)).astype("f4")
        return replace(self, shown=self.shown / effect, won=self.won / effect)

    def _surprise(self) -> Array:
        """(rows,): how informative each outcome is. The rarer outcome tells more."""
        rate = self.rate
        return np.asarray(np.abs(self.won) * (1 - rate) + np.abs(self.shown - self.won) * rate)

    def _worth(self) -> Array:
        """Gives each variant and each class of boldness equal room, and recent visits more."""
        kinds = (self.boldness, *self.pages.T)
        rarity = sum((1 / (1 + np.bincount(kind, self.shown)))[kind] for kind in kinds)
        order = np.argsort(self.seen, kind="stable")[::-1]
        newer = np.empty(len(self))
        newer[order] = np.cumsum(self.shown[order], dtype=float)
        return np.asarray(rarity / np.sqrt(newer + 0.05 * newer.max() + 1))
