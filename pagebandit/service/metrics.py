"""Prometheus metrics. Counters are summed over the processes; gauges are worked out per scrape."""

import os
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.multiprocess import MultiProcessCollector

DECISIONS = Counter("pagebandit_decisions", "Decisions answered.", ["experiment", "group"])
CONVERSIONS = Counter(
    "pagebandit_conversions", "Goal events accepted, repeats included.", ["experiment"]
)
EVENTS = Counter("pagebandit_other_events", "Other events accepted.", ["experiment"])
ERRORS = Counter("pagebandit_errors", "Answers with an error status.", ["route", "status"])
LATENCY = Histogram(
    "pagebandit_request_seconds",
    "Time from a request's body to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
BATCH_SIZE = Histogram(
    "pagebandit_batch_size",
    "Requests that shared one statement.",
    ["kind"],
    buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256),
)


@cache
def decisions(experiment: str, group: str) -> Counter:
    return DECISIONS.labels(experiment, group)


def counted() -> list[Metric]:
    """The counters and histograms of every process that the supervisor has started."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return list(REGISTRY.collect())
    return list(MultiProcessCollector(CollectorRegistry()).collect())  # type: ignore[no-untyped-call]
