"""Puts a report together from tallies."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from pagebandit.model.advice.answers import answers
from pagebandit.model.advice.favourites import conditions_of
from pagebandit.model.advice.next_step import for_a_segment, next_step
from pagebandit.model.advice.standing import Personalisation, Standing
from pagebandit.model.advice.summary import with_summary
from pagebandit.model.arrays import Array
from pagebandit.model.evidence.assisted_lift import evidence_cost, measured_lift
from pagebandit.model.evidence.estimates import Estimates, by_segment
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import variant_key
from pagebandit.model.policy.probes import NO_PLAN, Plan
from pagebandit.model.reporting import health
from pagebandit.model.reporting.timeline import Timeline, counts_of
from pagebandit.model.stats import dropped, events, lags, lift, orders, segments
from pagebandit.model.stats.outlook import outlook, planned_outlook
from pagebandit.model.stats.report import (
    Fault,
    Filters,
    GroupReport,
    Lift,
    Report,
    SegmentReport,
    StepReport,
    VariantReport,
)
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import ARM, VARIANTS, VISITORS, VISITS, WIDTH, Tally, total
from pagebandit.model.stats.tallying import Part

# A field's value is listed from this many visits on, which keeps out one-off values like click ids.
FEWEST_SEGMENT_VISITS = 10


class Material(Struct, frozen=True, kw_only=True):
    """All that a report is made from."""

    vitals: health.Vitals
    filters: Filters
    state: str
    currency: str | None
    window: float
    origin: int  # the start of the experiment's first period
    # These four cover the visits that pass the filters. The first two are by period, and the other
    # two are totals.
    traffic: Mapping[int, Tally]
    results: Mapping[int, Tally]
    spending: Tally
    effects: Tally
    totals: Mapping[tuple[int, str], Tally]  # for all time, by part and segment
    # the effects within the filter's days, if any
    dated: Mapping[tuple[int, str], Tally] | None = None
    faults: list[Fault]
    trained: int
    random_share: float
    plan: Plan = NO_PLAN  # the one being served
    policy: int
    personalisation: Personalisation = Personalisation()  # in the measure that is asked for


def report(material: Material) -> Report:
    experiment, now = material.vitals.experiment, material.vitals.now
    definition = experiment.definition
    revenue = (metric := material.filters.measure or definition.optimize) == "revenue"
    traffic, results = total(material.traffic.values()), total(material.results.values())
    timeline = Timeline(material.traffic, material.results, material.origin)
    filters, limit = material.filters, orders.fence(material.spending)
    parts = None if filters.segment else by_segment(experiment, material.dated or material.totals)
    estimates = [Estimates(material.effects, experiment, money, parts) for money in (False, True)]
    lifts = [measured_lift(results, own) for own in estimates]
    measure = lift.revenue if revenue else lift.conversions
    pace = timeline.pace(now) if material.vitals.running else 0.0
    known = Personalisation() if filters.segment else material.personalisation
    standing = Standing(experiment, results, estimates[revenue], known, now=now, pace=pace)
    cost = round(evidence_cost(results, lifts[0], estimates[0]), 1)
    checks = health.checks(material.vitals)
    if filters.segment:
        everyone, earned = _of_everyone(material, revenue)
        step = for_a_segment(next_step(everyone, earned, checks, cost), filters.segment)
    else:
        everyone, step = standing, next_step(standing, lifts[revenue], checks, cost)
    trimmed, ahead = None, None
    if limit:
        trimmed = orders.lift_without_outliers(results, material.effects, limit)
    if lifts[revenue].verdict in ("waiting", "unclear") and experiment.sizes_holdout:
        question = standing.questions.of_lift()
        ahead = planned_outlook(lifts[revenue].estimate, standing.time_to_settle(question))
    elif lifts[revenue].verdict in ("waiting", "unclear"):
        ahead = outlook(
            measure(results),
            measure(traffic),
            estimate=lifts[revenue].estimate,
            holdout=material.plan.groups(experiment)[0].share,
            pace=pace,
            window=material.window,
        )
    found = Report(
        **asdict(counts_of(whole := lift.all_arms(traffic))),
        name=experiment.name,
        state=material.state,
        version=experiment.version,
        currency=material.currency,
        optimize=definition.optimize,
        filters=filters,
        measure=metric,
        summary="",
        advice="",
        next=step,
        answers=answers(standing, everyone if filters.segment else None),
        evidence_cost=cost,
        visitors=round(whole[VISITORS]),
        settled=round(lift.all_arms(results)[VISITORS]),
        outcome_window=material.window,
        delay=experiment.delay,
        lift=lifts[0],
        revenue_lift=lifts[1],
        revenue_lift_without_outliers=trimmed,
        outlier_above=limit,
        outlook=ahead,
        best_page=standing.names(standing.page),
        features=_features(experiment, traffic, timeline, estimates, revenue),
        groups=_groups(experiment, material.plan, traffic, material.spending, limit),
        comparisons=lift.comparisons(results, experiment),
        steps=_steps(experiment, traffic),
        events=events.describe(traffic, results, experiment),
        segments=_segments(material.totals, everyone),
        period=timeline.period,
        timeline=timeline.points(estimates),
        days=timeline.days(),
        # The schedule goes by all conversions so far, of which a filter leaves only some.
        exploration=[] if filters.first or filters.segment else timeline.schedule(experiment, now),
        lags=lags.describe(traffic, experiment.delay, material.window),
        health=checks,
        faults=material.faults,
        left_out=dropped.counts(material.vitals.dropped, "left_out"),
        refused=dropped.counts(material.vitals.dropped, "refused"),
        no_rate=dropped.counts(material.vitals.dropped, "no_rate"),
        sources=material.vitals.sources,
        losses=health.losses(material.vitals),
        trained=material.trained,
        unmatched=material.vitals.unmatched,
        random_share=material.random_share,
        policy=material.policy,
    )
    return with_summary(found)


def _of_everyone(material: Material, revenue: bool) -> tuple[Standing, Lift]:
    """The standing and the lift of all visitors over all days, whatever the filters.

    Its pace is zero, because its waiting times are never shown.
    """
    experiment, now, totals = material.vitals.experiment, material.vitals.now, material.totals
    results, effects = (totals.get((part, EVERYONE), {}) for part in (Part.RESULTS, Part.EFFECTS))
    estimates = Estimates(effects, experiment, revenue, by_segment(experiment, totals))
    standing = Standing(experiment, results, estimates, material.personalisation, now=now, pace=0)
    return standing, measured_lift(results, estimates)


def _features(
    experiment: Experiment,
    traffic: Tally,
    timeline: Timeline,
    estimates: list[Estimates],
    revenue: bool,
) -> dict[str, list[VariantReport]]:
    table, shares, found = traffic.get(VARIANTS), timeline.shares(experiment), {}
    counts = dict(zip(table.keys.tolist(), table.sums, strict=True)) if table else {}
    for name, f in experiment.live_features.items():
        control = experiment.features[f].control
        chances = estimates[revenue].features[f].chances
        found[name] = [
            VariantReport(
                **asdict(counts_of(counts.get(variant_key(f, slot), np.zeros(4)))),
                name=variant.name,
                content=variant.value,
                slot=slot,
                control=slot == control,
                retired=variant.retired,
                effect=estimates[0].features[f].effects.get(slot),
                revenue_effect=estimates[1].features[f].effects.get(slot),
                chance_best=chances.get(slot),
                shares=shares[f][slot],
            )
            for slot, variant in enumerate(experiment.features[f].variants)
        ]
    return found


def _by_group(experiment: Experiment, traffic: Tally) -> dict[str, Array]:
    """(steps, columns) for each present group, and then for each that has been removed."""
    sums: dict[str, Array] = defaultdict(lambda: np.zeros((experiment.step_count, WIDTH)))
    present = {group.name: sums[group.name] for group in experiment.groups}
    for name, table in traffic.items():
        if name.kind == ARM:
            sums[name.group][table.keys] += table.sums
    return present | {group: own for group, own in sums.items() if own[:, VISITS].any()}


def _groups(
    experiment: Experiment, plan: Plan, traffic: Tally, spending: Tally, limit: float | None
) -> dict[str, GroupReport]:
    present = {group.name: group for group in plan.groups(experiment)}
    return {
        name: GroupReport(
            **asdict(counts_of(lift.over_steps(sums))),
            strategy=present[name].strategy if name in present else None,
            share=present[name].share if name in present else 0.0,
            visitors=round(sums[:, VISITORS].sum()),
            orders=orders.box(spending, name, limit),
        )
        for name, sums in _by_group(experiment, traffic).items()
    }


def _steps(experiment: Experiment, traffic: Tally) -> list[StepReport]:
    groups = _by_group(experiment, traffic)
    return [
        StepReport(
            **asdict(counts_of(np.sum([sums[step] for sums in groups.values()], axis=0))),
            name=name,
            features=[f.name for f in experiment.features if f.step == step and not f.retired],
            groups={group: counts_of(sums[step]) for group, sums in groups.items()},
        )
        for step, name in enumerate(experiment.definition.steps)
    ]


def _segments(totals: Mapping[tuple[int, str], Tally], everyone: Standing) -> list[SegmentReport]:
    experiment, revenue, found = everyone.experiment, everyone.revenue, []
    for name, key in segments.on_offer(experiment, {key for _, key in totals}).items():
        counts = counts_of(lift.all_arms(totals.get((Part.TRAFFIC, key), {})))
        named = name in experiment.definition.segments
        if named or counts.visits >= FEWEST_SEGMENT_VISITS:
            estimates = Estimates(totals.get((Part.EFFECTS, key), {}), experiment, revenue)
            own = measured_lift(totals.get((Part.RESULTS, key), {}), estimates)
            page = everyone.own_page(conditions_of(experiment, key))
            best = everyone.names(everyone.page if page is None else page)
            counted = counts.visits, counts.conversions
            found.append(SegmentReport(name, named, *counted, own, best, differs=page is not None))
    return found
