"""Made-up contexts for an experiment, with the values that its rules and segments speak of."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Range
from pagebandit.model.experiment.context import LARGEST_NUMBER, Context, Value
from pagebandit.model.experiment.experiment import Experiment

LEVELS = 4  # of one field, as far as taste goes
NUMBERS = 60  # different values of a number field
USUAL_NUMBER = 50.0


class Population:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._fields = {name: _field(experiment, name) for name in experiment.definition.context}

    def draw(self, count: int, rng: np.random.Generator) -> tuple[list[Context], Array]:
        """Contexts, and (visitors, declared fields): the level that each value belongs to."""
        levels = np.zeros((count, len(self._fields)), int)
        sent: list[dict[str, Value]] = [{} for _ in range(count)]
        for column, (name, (values, shares, level_of)) in enumerate(self._fields.items()):
            picks = rng.choice(len(values), count, p=shares / shares.sum())
            levels[:, column] = level_of[picks]
            for visitor, pick in zip(sent, picks.tolist(), strict=True):
                visitor[name] = values[pick]
        return list(map(self._experiment.context, sent)), levels


def _field(experiment: Experiment, name: str) -> tuple[list[Value], Array, Array]:
    """A field's values, their weights and their levels."""
    definition = experiment.definition
    named: list[Value] = []
    for conditions in [*definition.segments.values(), *(rule.only for rule in definition.rules)]:
        if isinstance(condition := conditions.get(name, []), Range):
            named += [n for n in (condition.at_least, condition.below) if abs(n) <= LARGEST_NUMBER]
        else:
            named += condition if isinstance(condition, list) else [condition]
    if definition.context[name] == "flag":
        return [False, True], np.array([2.0, 1.0]), np.arange(2)
    if definition.context[name] == "number":
        marks = [float(n) for n in named if n not in (None, "")] or [USUAL_NUMBER]
        margin = float(np.abs(marks).mean()) or 1.0
        spread = np.linspace(min(marks) - 0.8 * margin, max(marks) + margin, NUMBERS)
        numbers = np.union1d(spread.round(2).clip(-LARGEST_NUMBER, LARGEST_NUMBER), marks)
        places = np.arange(len(numbers))
        return numbers.tolist(), np.ones(len(numbers)), places * 3 // len(numbers)
    values = list(dict.fromkeys(named))
    values += [f"other {n + 1}" for n in range(max(1, LEVELS - len(values)))]
    return values, 1 / np.arange(2, len(values) + 2), np.arange(len(values)) % LEVELS
