"""Whether one variant brings far more script errors than the feature's others.

The Cochran–Mantel–Haenszel test (Mantel and Haenszel 1959), with a stratum for each day. A variant
whose share grows while the whole site has a bad day is therefore not blamed.
"""

from collections.abc import Iterable

from msgspec import Struct

# The report is read again and again, and for every variant, so the test is strict.
LEAST_Z = 3.5
LEAST_RATIO = 3.0
FEWEST_ERRORS = 5  # with fewer, the normal approximation would raise false alarms


class ErrorCounts(Struct, frozen=True):
    """Of one day: pages shown with the variant and with the others, and those that had an error."""

    shown: int
    threw: int
    others_shown: int
    others_threw: int


def far_more_errors(days: Iterable[ErrorCounts]) -> bool:
    excess = variance = ours = theirs = errors = 0.0
    for day in days:
        if not (day.shown and day.others_shown):
            continue
        # An error can be reported on the day after its page was.
        threw, others = min(day.threw, day.shown), min(day.others_threw, day.others_shown)
        total = day.shown + day.others_shown
        rate = (threw + others) / total
        errors += threw
        excess += threw - day.shown * rate
        variance += day.shown * day.others_shown * rate * (1 - rate) / (total - 1)
        ours += threw * day.others_shown / total
        theirs += others * day.shown / total
    clear = excess > LEAST_Z * variance**0.5
    return clear and errors >= FEWEST_ERRORS and ours >= LEAST_RATIO * theirs
