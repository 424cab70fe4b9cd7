"""The text that Prometheus scrapes."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from pagebandit.model.reporting import health
from pagebandit.model.stats.dropped import SUBJECTS
from pagebandit.service import metrics
from pagebandit.service.decide.catalog import Catalog
from pagebandit.store.experiments import alerts, status
from pagebandit.store.learning import leases
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic.spool import Spool

# Prometheus waits ten seconds for a scrape, so giving up sooner lets it learn of an outage.
POSTGRES_SECONDS = 4.0


class Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


async def exposition(database: Database, catalog: Catalog, spool: Spool | None) -> bytes:
    try:
        await asyncio.wait_for(catalog.refresh(), POSTGRES_SECONDS)
        stored = await asyncio.wait_for(_from_postgres(database, catalog), POSTGRES_SECONDS)
    except (Unavailable, TimeoutError):
        stored = []
    up = GaugeMetricFamily("pagebandit_database_up", "Whether Postgres answered.", bool(stored))
    share = GaugeMetricFamily(
        "pagebandit_random_share",
        "The share of a group's visitors who get a random page.",
        labels=["experiment", "step", "group"],
    )
    for name, live in catalog.by_name.items():
        for (step, group), cached in live.policies.items():
            value = cached.policy.random_share(live.experiment, time.time())
            share.add_metric([name, str(step), group], value)
    if spool:
        with suppress(Unavailable):
            waiting = await asyncio.to_thread(spool.waiting)
            meaning = "Visits and events in this machine's spool."
            stored.append(GaugeMetricFamily("pagebandit_spooled", meaning, waiting))
    return generate_latest(Collected([*metrics.counted(), up, share, *stored]))


async def _from_postgres(database: Database, catalog: Catalog) -> list[Metric]:
    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"pagebandit_{name}", meaning, labels=["experiment"])

    lag = gauge("trainer_lag_seconds", "How long the oldest matured visit has waited.")
    loss = gauge("trainer_loss", "Recent log loss per visit, scored before learning from it.")
    age = gauge("policy_age_seconds", "Time since the served policy was published.")
    unmatched = gauge("unmatched_events", "Events whose visit is not known.")
    trained = CounterMetricFamily(
        "pagebandit_trained_visits", "Matured visits taken in.", labels=["experiment"]
    )
    alert = GaugeMetricFamily(
        "pagebandit_alert", "Whether a health check fails.", labels=["experiment", "check"]
    )
    lost = {
        kind: GaugeMetricFamily(
            f"pagebandit_{kind}_{subject.noun}s",
            f"{subject.noun.capitalize()}s that were {subject.verb}.",
            labels=["experiment", "reason"],
        )
        for kind, subject in SUBJECTS.items()
    }
    trainers, raised = await leases.trainers_alive(database), await alerts.raised(database)
    for row in await status.read(database):
        if live := catalog.by_id.get(row.experiment):
            values = (
                row.lag(live.experiment.delay),
                row.loss,
                row.policy_age,
                row.unmatched,
                row.trained,
            )
            for family, value in zip((lag, loss, age, unmatched, trained), values, strict=True):
                if value is not None:
                    family.add_metric([live.experiment.name], value)  # type: ignore[attr-defined]
            for found in row.dropped:
                lost[found.kind].add_metric([live.experiment.name, found.reason], found.count)
            failing = {one.check.name for one in raised[row.experiment]}
            for name in health.names(live.experiment):
                alert.add_metric([live.experiment.name, name], name in failing)
    alive = GaugeMetricFamily("pagebandit_trainers", "Trainers that are running.", trainers)
    return [lag, loss, age, unmatched, trained, *lost.values(), alert, alive]
