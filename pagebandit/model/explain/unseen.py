"""Warnings about a described visitor who is unlike every real one, as after a typing error."""

from collections import Counter
from collections.abc import Sequence

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.explain.descriptions import spell
from pagebandit.model.explain.parts import own_fields
from pagebandit.model.formatting import count_text, series_text
from pagebandit.model.policy.encoding import by_field

MOST_SUGGESTED = 5


def unseen_values(experiment: Experiment, context: Context, recent: Sequence[Context]) -> list[str]:
    """A sentence for each value that none of the recent visitors had, or came near to."""
    columns, warnings = by_field(recent, len(experiment.fields)), []
    for slot, field in own_fields(experiment).items():
        value, seen = context[slot], Counter(v for v in columns[slot] if v is not None)
        if value is None or value in seen or not recent:
            continue
        usual = series_text([spell(v) for v, _ in seen.most_common(MOST_SUGGESTED)])
        hint = f"Their commonest values are {usual}." if seen else "None had a value for it."
        if field.kind == "number" and seen:
            low, high = min(map(float, seen)), max(map(float, seen))
            if low <= float(value) <= high:
                continue
            hint = f"Theirs ran from {spell(low)} to {spell(high)}."
        warnings.append(
            f"The value {spell(value)} for {field.name} was never seen among the latest "
            f"{count_text(len(recent), 'visit')}, so the figures may not allow for it. {hint}"
        )
    return warnings
