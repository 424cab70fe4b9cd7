"""Makes a simulation's visitors come back, as they do after the attribution window.

A return is a new visit in the visitor's own group. Its result is added to their first visit's,
which is how the trainer counts each visitor once for the lift.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from pagebandit.model.stats.tally import BUYERS, CONVERSIONS, VISITORS
from pagebandit.model.stats.tallying import LAG, Ledger
from pagebandit.trainer.offline import simulation
from pagebandit.trainer.offline.seats import Seats


def first_visits(count):
    """For each visit, its visitor's first. Everyone from the first third of the run returns once,
    as every other one of the later visits."""
    rows, third = np.arange(count), count // 3
    returns = (rows >= third) & ((rows - third) % 2 == 0) & (rows < 3 * third)
    return np.where(returns, (rows - third) // 2, rows)


@contextmanager
def returning(firsts):
    serve, note, noted = simulation._serve, Seats.note, []

    def serve_in_own_group(run, rows, *rest):
        run.groups[rows] = run.groups[firsts[rows]]
        return serve(run, rows, *rest)

    def note_by_visitor(seats, books, ledger, contexts):
        known = [context for _, own in noted for context in own]
        rows = len(known) + np.arange(len(contexts))
        back = np.flatnonzero(firsts[rows] != rows)
        if len(back):
            earlier = Ledger.joined([own for own, _ in noted]).take(firsts[rows[back]])
            ledger.holdouts[back], ledger.outcomes[back, VISITORS:LAG] = earlier.holdouts, 0
            won = ledger.outcomes[back, CONVERSIONS] > earlier.outcomes[:, BUYERS]
            before = earlier.take(won)
            after = replace(before, outcomes=before.outcomes.copy())
            after.outcomes[:, BUYERS] = 1
            theirs = [known[row] for row in firsts[rows[back[won]]]]
            for change in (replace(before, signs=-before.signs), after) if theirs else ():
                note(seats, books, change, theirs)
        noted.append((ledger, contexts))
        note(seats, books, ledger, contexts)

    with ExitStack() as stack:
        stack.enter_context(patch.object(simulation, "_serve", serve_in_own_group))
        stack.enter_context(patch.object(Seats, "note", note_by_visitor))
        yield
