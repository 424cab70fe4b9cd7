"""Stratified randomisation of a list of recipients, so that every group has the same mix."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Value

BINS = 5  # a number is balanced on its quintiles
MOST_LEVELS = 50  # A category's rarer values are balanced together as one level.


class Strata(Struct, frozen=True):
    """One field's levels."""

    names: list[str]
    codes: Array  # (recipients,)


class Level(Struct, frozen=True):
    field: str
    level: str
    recipients: int
    shares: dict[str, float]  # by group: the share of its recipients that have this level


def stratify(values: Sequence[Value]) -> Strata:
    seen: dict[Value, int] = {}
    codes = np.array([seen.setdefault(value, len(seen)) for value in values])
    if len(seen) > 2 * BINS and all(type(value) is float or value is None for value in seen):
        numbers = np.array(values, float)
        edges = np.unique(np.nanquantile(numbers, np.arange(1, BINS) / BINS))
        names = [*(f"up to {edge:g}" for edge in edges), f"over {edges[-1]:g}", "(missing)"]
        return Strata(
            names, np.where(np.isnan(numbers), len(names) - 1, edges.searchsorted(numbers))
        )
    commonest = np.argsort(-np.bincount(codes), kind="stable")
    levels = list(seen)
    names = [_name(levels[code]) for code in commonest[:MOST_LEVELS]]
    return Strata([*names, "(other)"], np.minimum(commonest.argsort(), len(names))[codes])


def _name(value: Value) -> str:
    return "(missing)" if value is None else str(value).lower().removesuffix(".0")


def divide(fields: Sequence[Strata], shares: Sequence[float], rng: np.random.Generator) -> Array:
    """(recipients,): each one's group. Everyone's chance of a group is exactly its share.

    This is systematic sampling: recipients are lined up by their levels, in random order among
    equals, and a group takes evenly spaced ones from a random start.
    """
    count = len(fields[0].codes)
    waiting = np.lexsort([rng.random(count), *(field.codes for field in reversed(fields))])
    groups = np.full(count, len(shares) - 1)
    for group, share in enumerate(shares[:-1]):
        marks = rng.random() + np.arange(len(waiting) + 1) * (share / sum(shares[group:]))
        taken = np.diff(np.floor(marks)) > 0
        groups[waiting[taken]] = group
        waiting = waiting[~taken]
    return groups


def balance(fields: Mapping[str, Strata], groups: Sequence[str]) -> list[Level]:
    """How each level is spread over the groups that the recipients are in."""
    names, members = np.unique(np.array(groups), return_inverse=True)
    levels = []
    for field, strata in fields.items():
        counts = np.zeros((len(strata.names), len(names)), int)
        np.add.at(counts, (strata.codes, members), 1)
        for level, row, shares in zip(strata.names, counts, counts / counts.sum(0), strict=True):
            if row.any():
                by_group = dict(zip(names.tolist(), shares.tolist(), strict=True))
                levels.append(Level(field, level, int(row.sum()), by_group))
    return levels
