"""Made-up or recorded visits as the tallies and reports that the trainer would make of them."""

from collections import defaultdict

import numpy as np

from pagebandit.model.reporting import assembly, health
from pagebandit.model.stats import periods
from pagebandit.model.stats.report import Filters
from pagebandit.model.stats.tally import PULSE, total
from pagebandit.model.stats.tallying import ALL_TIME, Ledger, Part, tallies


def ledger(experiment, groups, converted, *, seen=0.0, values=0.0, lags=0.0, **more):
    """One visit per visitor. `groups` are places among the experiment's: 0 is the holdout.

    Without `pages` and `chances`, everyone sees the control page.
    """
    count = len(groups)
    ones, spent = np.ones(count), converted * values
    columns = [ones, converted, spent, 0 * ones, ones, converted, spent, spent**2, converted * lags]
    control = np.concatenate([np.arange(size) == 0 for size in experiment.sizes])
    return Ledger(
        experiment,
        [group.name for group in experiment.groups],
        signs=ones,
        seen=seen * ones,
        groups=np.asarray(groups, np.uint8),
        holdouts=more.get("holdouts", experiment.groups[0].share) * ones,
        steps=np.zeros(count, np.uint8),
        pages=np.asarray(more.get("pages", np.tile(experiment.control, (count, 1))), np.uint8),
        chances=np.asarray(more.get("chances", np.tile(control, (count, 1))), np.float32),
        outcomes=np.stack(columns, axis=1),
        events=more.get("events", {}),
    )


def parts(ledgers, settled):
    """By part and period, for everyone."""
    found, origin = defaultdict(dict), min(own.seen.min() for own in ledgers)
    for own in ledgers:
        for (part, _, start), tally in tallies(own, {}, origin, settled):
            found[part][start] = total([found[part].get(start, {}), tally])
    return found


def vitals(ledgers, now=None, **facts):
    traffic = total(parts(ledgers, False)[Part.TRAFFIC].values())
    traffic[PULSE] = periods.thinned(traffic[PULSE])
    usual = {"running": True, "unmatched": 0, "uncounted": 0.0, "overdue": 0.0, "trainers": 1}
    return health.Vitals(
        experiment=ledgers[-1].experiment,
        traffic=traffic,
        now=now or float(ledgers[-1].seen.max()),
        **usual | facts,
    )


def report(*ledgers, window=1.0):
    """With every visit settled."""
    found = parts(ledgers, False) | parts(ledgers, True)
    del found[Part.TRAFFIC][ALL_TIME]
    material = assembly.Material(
        vitals=vitals(ledgers),
        filters=Filters(),
        state="running",
        currency=ledgers[-1].experiment.definition.currency,
        window=window,
        origin=min(found[Part.TRAFFIC]),
        traffic=found[Part.TRAFFIC],
        results=found[Part.RESULTS],
        spending=total(found[Part.SPENDING].values()),
        effects=total(found[Part.EFFECTS].values()),
        totals={},
        faults=[],
        trained=0,
        random_share=1.0,
        policy=0,
    )
    return assembly.report(material)
