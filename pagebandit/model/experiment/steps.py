"""A funnel's steps, as callers name them."""

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.refusal import Refusal


def step_index(experiment: Experiment, name: str | None) -> int:
    """The position of the named step, or of the first if none is named."""
    if name is None:
        return 0
    if name not in (steps := experiment.definition.steps):
        raise Refusal(f"is not one of the experiment's steps: {', '.join(steps) or 'none'}", "step")
    return steps.index(name)
