"""Who may enter an experiment: its `audience`, and of those the share that `traffic` gives."""

from collections.abc import Callable

from pagebandit.model.experiment.conditions import compile_conditions
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import lot


def audience_test(experiment: Experiment) -> Callable[[Context], bool]:
    """Compiles `audience`, which may name fields and segments but not a funnel's own fields."""
    fields = {
        name: field
        for name, field in experiment.live_fields.items()
        if not experiment.fields[field[0]].journey
    }
    return compile_conditions(experiment.definition.audience, fields, "audience")


def admission(experiment: Experiment, id: int) -> Callable[[bytes, Context], bool] | None:
    """A test of a new visitor's hash and context, or None if everyone may enter."""
    definition, suits = experiment.definition, audience_test(experiment)
    if definition.traffic < 1:
        # This lot is independent of the one that picks the group. Otherwise the first visitors to
        # enter would all be in the holdout.
        share = definition.traffic
        return lambda visitor, context: suits(context) and lot(visitor, id, b"traffic") < share
    return (lambda visitor, context: suits(context)) if definition.audience else None
