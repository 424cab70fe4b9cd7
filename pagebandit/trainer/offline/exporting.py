"""Writes an experiment's visits as a log, a batch at a time, with their outcomes as of now."""

from datetime import UTC, datetime
from pathlib import Path

from pagebandit.model.credit.exclusions import Exclusions
from pagebandit.model.credit.outcomes import Result, outcomes
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.files.logs import headings
from pagebandit.store.files.writing import table_writer
from pagebandit.store.learning import queue, retraining
from pagebandit.store.learning.queue import StoredVisit
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic.imports import own_ids_after
from pagebandit.trainer.intake import as_visits, dated

FIRST = {"visit_id": str, "time": datetime, "step": str, "group": str}
LAST = {"probability": float, "retired": bool, "converted": int, "value": float, "lag": float}
KINDS = {"category": str, "number": float, "flag": bool}


async def export_log(database: Database, name: str, path: Path | None) -> int:
    """Returns the number of visits. Those that no report counts are left out."""
    entry = await experiments.named(database, name)
    experiment, after, count = entry.experiment, b"", 0
    exclusions = await retraining.exclusions(database, entry.id)
    features, fields = headings(experiment)
    kinds = {heading: KINDS[experiment.fields[slot].kind] for heading, slot in fields.items()}
    with table_writer(path, FIRST | kinds | dict.fromkeys(features, str) | LAST) as write:
        while ids := await own_ids_after(database, entry.id, after):
            found = await _results(database, entry, ids, exclusions)
            contexts = as_visits([visit for visit, _ in found], experiment).contexts
            slots = list(features.values()), list(fields.values())
            write(_row(experiment, *one, c, *slots) for one, c in zip(found, contexts, strict=True))
            after, count = ids[-1], count + len(found)
    return count


async def _results(
    database: Database, entry: Entry, ids: list[bytes], exclusions: Exclusions
) -> list[tuple[StoredVisit, Result]]:
    experiment, wanted = entry.experiment, set(ids)
    families = await queue.families(database, entry.id, wanted)
    found = [
        (dated(visit, outcome), outcome.visit)
        for family, events in families.values()
        for visit, outcome in zip(family, outcomes(family, events, experiment), strict=True)
        # A visit that is newer than the export may have variants that it has no names for.
        if outcome.visit and visit.id in wanted and visit.definition <= experiment.version
    ]
    found = [one for one in found if not exclusions.reason(one[0].source, one[0].seen)]
    return sorted(found, key=lambda one: one[0].seen)


def _row(
    experiment: Experiment,
    visit: StoredVisit,
    result: Result,
    context: Context,
    features: list[int],
    fields: list[int],
) -> list[object]:
    page, steps = visit.page.ljust(len(experiment.features), b"\0"), experiment.definition.steps
    shown = {s: f for s, f in enumerate(experiment.features) if f.step == visit.step}
    retired = any(
        page[slot] != feature.control if feature.retired else feature.variants[page[slot]].retired
        for slot, feature in shown.items()
    )
    return [
        visit.id.hex(),
        datetime.fromtimestamp(visit.seen, UTC),
        steps[visit.step] if steps else None,
        visit.group,
        *(context[slot] if slot < len(context) else None for slot in fields),
        *(shown[slot].variants[page[slot]].name if slot in shown else None for slot in features),
        # The propensity is stored with only seven significant digits.
        float(f"{visit.probability:.7g}"),
        retired,
        int(result.converted),
        result.value if result.converted else None,
        round(result.lag, 2) if result.converted else None,
    ]
