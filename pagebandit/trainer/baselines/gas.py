"""Growing neural gas (Fritzke, 1995), a clustering that adds units where the error is largest."""

import numpy as np

from pagebandit.model.arrays import Array

SIGNALS_PER_UNIT = 150  # This many points are presented before the next unit is added.
SETTLING = 4  # These extra rounds let the units settle after the last is added.
WINNER_STEP, NEIGHBOUR_STEP = 0.05, 0.002
OLDEST_EDGE = 50
ERROR_DECAY = 0.995
NO_EDGE = -1


def grow_gas(points: Array, weights: Array, most: int, rng: np.random.Generator) -> Array:
    """(units, width): from 2 to `most` units. At least two of the points must differ."""
    chances = weights / weights.sum()
    units = points[rng.choice(len(points), 2, replace=False, p=chances)]
    errors, ages = np.zeros(2), np.full((2, 2), NO_EDGE)
    for _ in range(most + SETTLING):
        for point in points[rng.choice(len(points), SIGNALS_PER_UNIT, p=chances)]:
            _adapt(units, errors, ages, point)
        linked = np.flatnonzero((ages != NO_EDGE).any(axis=1))
        units, errors, ages = units[linked], errors[linked], ages[np.ix_(linked, linked)]
        if len(units) < most:
            units, errors, ages = _insert(units, errors, ages)
    return np.asarray(units)


def _adapt(units: Array, errors: Array, ages: Array, point: Array) -> None:
    """Moves the nearest unit and its neighbours towards a point, and links the nearest two."""
    offsets = point - units
    far = (offsets**2).sum(axis=1)
    first, second = far.argsort()[:2]
    neighbours = ages[first] != NO_EDGE
    steps = NEIGHBOUR_STEP * neighbours
    steps[first] = WINNER_STEP
    units += steps[:, None] * offsets
    errors[first] += far[first]
    errors *= ERROR_DECAY
    edges = ages[first] + neighbours
    edges[second] = 0
    edges[edges > OLDEST_EDGE] = NO_EDGE
    ages[first] = ages[:, first] = edges


def _insert(units: Array, errors: Array, ages: Array) -> tuple[Array, Array, Array]:
    """A new unit, half-way between the one with the most error and its worst neighbour."""
    worst = errors.argmax()
    ends = [worst, np.where(ages[worst] != NO_EDGE, errors, -1).argmax()]
    errors[ends] /= 2
    ages = np.pad(ages, (0, 1), constant_values=NO_EDGE)
    ages[ends, ends[::-1]] = NO_EDGE
    ages[-1, ends] = ages[ends, -1] = 0
    return np.vstack([units, units[ends].mean(axis=0)]), np.append(errors, errors[worst]), ages
