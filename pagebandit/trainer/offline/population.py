"""Made-up contexts for an experiment, within its audience and with the values that it names."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.audience import audience_test
from pagebandit.model.experiment.conditions import Conditions, Range, compile_conditions
from pagebandit.model.experiment.context import CLEANERS, LARGEST_NUMBER, Context, Value
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.refusal import Refusal

LEVELS = 4  # A field's values fall into at most this many levels, each with its own taste.
NUMBERS = 60  # different values of a number field
USUAL_NUMBER = 50.0
MOST_REDRAWS = 1000


class Population:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._fields = {name: _field(experiment, name) for name in experiment.definition.context}
        self._in_audience = audience_test(experiment)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[list[Context], Array]:
        """Contexts, and (visitors, declared fields): the level that each value belongs to."""
        contexts, levels = self._draw(count, rng)
        # Each field's own conditions hold already, but an audience may also exclude a segment.
        outside = list(range(count))
        for _ in range(MOST_REDRAWS):
            if not (outside := [row for row in outside if not self._in_audience(contexts[row])]):
                return contexts, levels
            again, levels[outside] = self._draw(len(outside), rng)
            for row, context in zip(outside, again, strict=True):
                contexts[row] = context
        raise _nobody()

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[list[Context], Array]:
        levels = np.zeros((count, len(self._fields)), int)
        sent: list[dict[str, Value]] = [{} for _ in range(count)]
        for column, (name, (values, shares, level_of)) in enumerate(self._fields.items()):
            picks = rng.choice(len(values), count, p=shares / shares.sum())
            levels[:, column] = level_of[picks]
            for visitor, pick in zip(sent, picks.tolist(), strict=True):
                visitor[name] = values[pick]
        return list(map(self._experiment.context, sent)), levels


def _field(experiment: Experiment, name: str) -> tuple[list[Value], Array, Array]:
    """A field's values, their weights and their levels. Those outside the audience weigh 0."""
    definition, (values, weights, levels) = experiment.definition, _values(experiment, name)
    kind = definition.context[name]
    required: list[Conditions] = [definition.audience]
    required += [
        c for key, c in definition.segments.items() if definition.audience.get(key) is True
    ]
    for conditions in required:
        if name in conditions:
            holds = compile_conditions({name: conditions[name]}, {name: (0, kind)}, "audience")
            weights = weights * [holds((CLEANERS[kind](value, name),)) for value in values]
    if not weights.any():
        raise _nobody()
    return values, weights, levels


def _nobody() -> Refusal:
    return Refusal("hardly any visitor can meet all of its conditions; loosen them", "audience")


def _values(experiment: Experiment, name: str) -> tuple[list[Value], Array, Array]:
    definition = experiment.definition
    named: list[Value] = []
    rules = [rule.only for rule in definition.rules]
    for conditions in [*definition.segments.values(), *rules, definition.audience]:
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
