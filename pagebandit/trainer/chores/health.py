"""Acts on the tallies: raises alerts, pauses for a guardrail, and fits the outcome window."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from pagebandit.model.formatting import duration_text
from pagebandit.model.reporting import health
from pagebandit.model.stats import lags
from pagebandit.model.stats.events import GUARDRAIL
from pagebandit.model.stats.report import Check
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import Tally
from pagebandit.model.stats.tallying import Part
from pagebandit.store.experiments import alerts, experiments, operations, status
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import tallies
from pagebandit.store.learning.leases import Lease, LeaseLost, leading
from pagebandit.store.postgres.database import Database
from pagebandit.trainer import judging, metrics

log = logging.getLogger(__name__)

PAUSE_SECONDS = 2.0
# An experiment is checked on every pass for this long after a change, and otherwise this often.
IDLE_SECONDS = 30.0
# By experiment: when it was last checked, and its `_signs` at that time.
_checked: dict[int, tuple[float, object]] = {}


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    now, revisions = await experiments.now(database), await experiments.revisions(database)
    due = {}
    for row in await status.read(database):
        if (id := row.experiment) in leases and id in revisions:
            at, signs = _checked.get(id, (0.0, None))
            busy = now - (row.counted or 0) < IDLE_SECONDS or signs != _signs(revisions[id], row)
            if busy or not 0 <= now - at < IDLE_SECONDS:
                due[id] = row
    if not due:
        return False
    entries = await experiments.read(database, ids=list(due))
    totals = await tallies.totals(database, dict.fromkeys(due, now), [Part.TRAFFIC], EVERYONE)
    checks: dict[int, list[Check]] = {}
    for entry in entries:
        row, traffic = due[entry.id], totals[entry.id].get((Part.TRAFFIC, EVERYONE), {})
        vitals = row.vitals(entry, traffic, now, trainers=1)
        try:
            checks[entry.id] = [] if entry.state == "archived" else health.checks(vitals)
        except Exception:  # the other experiments' guardrails must not wait for a repair
            log.exception("%s: the health checks failed", entry.experiment.name)
            metrics.ERRORS.labels("chore").inc()
        with suppress(LeaseLost):
            await _fit_window(database, leases[entry.id], entry, traffic, row.automatic_window)
    await alerts.record(database, checks, own=lambda name: name != health.STALLED)
    raised = await alerts.raised(database)
    for entry in entries:
        if entry.state_at(now) == "running":
            traffic = totals[entry.id].get((Part.TRAFFIC, EVERYONE), {})
            with suppress(LeaseLost):
                await _guard(database, leases[entry.id], entry, traffic, raised[entry.id])
        _checked[entry.id] = now, _signs(entry.revision, due[entry.id])
    return False


def _signs(revision: int, row: status.TrainingStatus) -> object:
    """All that a check depends on and that can change while the tallies do not."""
    return revision, row.unmatched, row.dropped, row.sources


async def _guard(
    database: Database, lease: Lease, entry: Entry, traffic: Tally, raised: list[alerts.Alert]
) -> None:
    """Each breach pauses once, so whoever resumes in spite of it is not overruled."""
    unanswered = {alert.check.name: alert.check for alert in raised if not alert.paused}
    breaches = [
        check
        for event, guardrail in entry.experiment.definition.guardrails.items()
        if guardrail.pause and (check := unanswered.get(GUARDRAIL + event))
        if not await judging.in_question(database, entry, traffic, event)
    ]
    if breaches:
        # Setting a source aside revokes the lease, so this fails if `traffic` still holds one.
        async with leading(database, lease):
            pass
        why = " ".join(check.message for check in breaches)
        await operations.halt(database, entry.experiment.name, "paused", "guardrail", why)
        for check in breaches:
            await alerts.note_pause(database, entry.id, check.name)


async def _fit_window(
    database: Database, lease: Lease, entry: Entry, traffic: Tally, current: float
) -> None:
    if entry.experiment.definition.outcome_window:
        return
    if (window := lags.automatic_window(traffic, current)) != current:
        said = f"outcome window set to {duration_text(window)}, to fit the conversions' lags"
        async with leading(database, lease) as connection:
            await tallies.set_window(connection, entry.id, window)
            await experiments.note(connection, entry.id, "trainer", [said])
