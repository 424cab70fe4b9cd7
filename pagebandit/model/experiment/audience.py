"""Who may enter an experiment: its `audience`, and of those the share that `traffic` gives."""

from collections.abc import Callable

from pagebandit.model.experiment.conditions import compile_conditions
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment


def audience_test(experiment: Experiment) -> Callable[[Context], bool]:
    """The conditions may name fields and segments, but nothing that an earlier step tells."""
    fields = {
        name: field
        for name, field in experiment.live_fields.items()
        if not experiment.fields[field[0]].journey
    }
    return compile_conditions(experiment.definition.audience, fields, "audience")
