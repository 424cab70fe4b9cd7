"""The segments that tallies are kept for: the named ones, and some values of a few fields.

A segment's key holds its field's slot, so one whose conditions are edited starts afresh.
"""

from collections.abc import Collection, Sequence
from itertools import count
from operator import itemgetter

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context, Value
from pagebandit.model.experiment.experiment import Experiment

EVERYONE = ""
# Each segment costs the trainer about as much as the whole does, for the visits in it.
MOST_FIELDS = 5
# This many values of each field are tallied at once. `heavy_hitters.py` admits common ones later.
MOST_VALUES = 8


def slots(experiment: Experiment) -> tuple[list[int], list[int]]:
    """The slots of the named segments' flags, and of the fields whose values are segments."""
    fields = [experiment.live_fields[name] for name in experiment.definition.context]
    plain = [slot for slot, kind in fields if kind != "number"]
    return list(experiment.segments), plain[:MOST_FIELDS]


def value_key(slot: int, value: Value) -> str:
    return f"{slot}={str(value).lower()}"


def of_field(slot: int, keys: Collection[str]) -> list[str]:
    return sorted(key for key in keys if key.startswith(f"{slot}="))


def members(
    experiment: Experiment, contexts: Sequence[Context], known: Collection[str], admit: bool
) -> dict[str, Array]:
    """Each segment's rows. With `admit`, values that are not `known` get any places left.

    A place is never given up, so a visit's corrections reach the segments that the visit did.
    """
    named, plain = slots(experiment)
    # A visit's context has a value for each field of its own version; one from elsewhere may not.
    width = max([*named, *plain], default=-1) + 1
    if min(map(len, contexts)) < width:
        contexts = [context + (None,) * width for context in contexts]
    found = {
        str(slot): np.flatnonzero(np.fromiter(map(itemgetter(slot), contexts), bool))
        for slot in named
    }
    for slot in plain:
        first_rows: dict[Value, int] = {}
        codes = np.fromiter(
            map(first_rows.setdefault, map(itemgetter(slot), contexts), count()), int
        )
        sizes = np.bincount(codes).tolist()
        room = admit * (MOST_VALUES - len(of_field(slot, known)))
        for value, code in sorted(first_rows.items(), key=lambda item: -sizes[item[1]]):
            key = value_key(slot, value)
            if value is not None and (key in known or room > 0):
                room -= key not in known
                found[key] = np.flatnonzero(codes == code)
    return found


def on_offer(experiment: Experiment, known: Collection[str]) -> dict[str, str]:
    """Maps each segment's name, as a report's filter takes it, to its key."""
    named, plain = slots(experiment)
    found = {experiment.fields[slot].name: str(slot) for slot in named}
    for slot in plain:
        for key in of_field(slot, known):
            found.setdefault(experiment.fields[slot].name + key.removeprefix(str(slot)), key)
    return found
