"""What the trainer measures of itself. Its lag and loss are read from Postgres when scraped."""

from prometheus_client import Counter, Histogram

ROUND_VISITS = Histogram(
    "pagebandit_trainer_batch_size",
    "Visits taken in or corrected by one round of a stage.",
    ["stage"],
    buckets=(1, 10, 100, 1000, 10_000, 20_000),
)
ROUND_SECONDS = Histogram(
    "pagebandit_trainer_round_seconds",
    "Time taken by one round of a stage.",
    ["stage"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
)
ERRORS = Counter("pagebandit_trainer_errors", "Rounds that failed, and will be redone.", ["stage"])
