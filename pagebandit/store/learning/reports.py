"""Reads all that a report needs. The arithmetic runs in a thread, so decisions go on meanwhile."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from pagebandit.model.advice.standing import Personalisation
from pagebandit.model.arrays import Damaged
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.explain.reported import Reported
from pagebandit.model.policy.policies import decode_planned, first_policy
from pagebandit.model.policy.probes import Plan, PlannedPolicy
from pagebandit.model.refusal import Refusal
from pagebandit.model.reporting import assembly, health
from pagebandit.model.reporting.overview import LazyOverview, row_of
from pagebandit.model.reporting.timeline import EPOCH
from pagebandit.model.stats import segments
from pagebandit.model.stats.report import Check, Filters, Overview, Report
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import Tally, total
from pagebandit.model.stats.tallying import Part
from pagebandit.model.times import DAY
from pagebandit.model.web.faults import faults_of
from pagebandit.store.experiments import alerts, experiments, sightings, status
from pagebandit.store.learning import leases, personalisation, policies, samples, tallies
from pagebandit.store.postgres.database import Database

UNFILTERED = Filters()


async def report(
    database: Database, name: str, filters: Filters = UNFILTERED, *, tallies_only: bool = False
) -> Report:
    entry, now = await experiments.named(database, name), await experiments.now(database)
    (state,) = await status.read(database, id := entry.id)
    window = state.window(entry.experiment)
    first, last = _seconds(filters)
    totals = (await tallies.totals(database, {id: now - window}, list(Part)))[id]
    on_offer = segments.on_offer(entry.experiment, {key for _, key in totals})
    if (segment := on_offer.get(filters.segment) if filters.segment else EVERYONE) is None:
        offered = ", ".join(on_offer) or "none; name some under [segments]"
        raise Refusal(f"there is no such segment; there are: {offered}", "segment")
    found = {}
    for part in Part:
        until = min(last, now - window) if part >= Part.RESULTS else last
        if part in (Part.TRAFFIC, Part.RESULTS) or filters.first or filters.last:
            found[part] = await tallies.between(database, id, part, segment, first, until)
        else:
            found[part] = {0: totals.get((part, segment), {})}
    dated: dict[tuple[int, str], Tally] | None = None
    if (filters.first or filters.last) and not filters.segment:
        dated, until = {}, min(last, now - window)
        for key in (EVERYONE, *on_offer.values()):
            days = await tallies.between(database, id, Part.EFFECTS, key, first, until)
            dated[Part.EFFECTS, key] = total(days.values())
    served = await policies.served(database, [id])
    origin, trainers = await tallies.origin(database, id), await leases.trainers_alive(database)
    setup_faults = faults_of(await sightings.read(database, entry), now)
    known, measure = Personalisation(), filters.measure or entry.experiment.definition.optimize
    if not tallies_only:
        known = await personalisation.read(database, entry, measure)
    # The definition is read last, so that it has every variant that the reads above name.
    entry = await experiments.named(database, name)

    def assemble() -> Report:
        traffic = totals.get((Part.TRAFFIC, EVERYONE), {})
        random_share, plan = _exploring(served, entry.experiment, now)
        material = assembly.Material(
            vitals=state.vitals(entry, traffic, now, trainers),
            filters=filters,
            state=entry.state_at(now),
            currency=entry.currency,
            window=window,
            origin=origin or 0,
            traffic=found[Part.TRAFFIC],
            results=found[Part.RESULTS],
            spending=total(found[Part.SPENDING].values()),
            effects=total(found[Part.EFFECTS].values()),
            totals=totals,
            dated=dated,
            faults=setup_faults,
            trained=state.trained,
            random_share=random_share,
            plan=plan,
            personalisation=known,
            policy=max((row.version for row in served), default=0),
        )
        return assembly.report(material)

    return await asyncio.to_thread(assemble)


async def for_analysis(database: Database, entry: experiments.Entry, step: int) -> samples.Extract:
    """The visits, with what the tallies say of them. The last analysis has no part in the next."""
    found = await report(database, entry.experiment.name, tallies_only=True)
    return replace(await samples.extract(database, entry, step), reported=Reported.of(found))


def _exploring(
    served: list[policies.Served], experiment: Experiment, now: float
) -> tuple[float, Plan]:
    """The random share at the first step, among all visitors but the holdout, and the plan."""
    published = {row.group: row.data for row in served if row.step == 0}
    groups, random = experiment.groups[1:], 0.0
    for group in groups:
        view = experiment.view(0, group.name)
        policy = PlannedPolicy(first_policy(group.strategy, view))
        with suppress(KeyError, Damaged):
            policy = decode_planned(published[group.name], view)
        random += group.share * policy.random_share(view, now)
    return random / sum(group.share for group in groups), policy.plan


def _seconds(filters: Filters) -> tuple[int, int]:
    first, last = filters.first or date.min, filters.last or date.max
    if first > last:
        raise Refusal("must not be after `to`", "from")
    return (first - EPOCH).days * DAY, ((last - EPOCH).days + 1) * DAY - 1


async def overview(database: Database, sites: Collection[str] | None = None) -> list[Overview]:
    """The experiments of these sites, or else of all, by name."""
    found = await lazy_overview(database, sites)
    return await asyncio.to_thread(lambda: [lazy.whole() for lazy in found])


async def lazy_overview(database: Database, sites: Collection[str] | None) -> list[LazyOverview]:
    entries, now = await experiments.read(database, sites=sites), await experiments.now(database)
    states = {row.experiment: row for row in await status.read(database)}
    ripe = {e.id: now - states[e.id].window(e.experiment) for e in entries}
    totals = await tallies.totals(
        database, ripe, [Part.TRAFFIC, Part.RESULTS, Part.EFFECTS], EVERYONE
    )
    raised, trainers = await alerts.raised(database), await leases.trainers_alive(database)

    def failing(entry: experiments.Entry) -> list[Check]:
        # With no service running, nobody has recorded that the trainer is away.
        stalled = health.keeping_up(states[entry.id].overdue(entry.experiment.delay), trainers)
        others = [alert.check for alert in raised[entry.id] if alert.check.name != health.STALLED]
        return others if stalled.ok else [stalled, *others]

    return await asyncio.to_thread(
        lambda: [
            row_of(
                entry.experiment,
                totals[entry.id].get((Part.TRAFFIC, EVERYONE), {}),
                totals[entry.id].get((Part.RESULTS, EVERYONE), {}),
                totals[entry.id].get((Part.EFFECTS, EVERYONE), {}),
                state=entry.state_at(now),
                currency=entry.currency,
                created=entry.created,
                alerts=failing(entry),
                now=now,
            )
            for entry in entries
        ]
    )
