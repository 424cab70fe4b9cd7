"""How long tallying and reports take.

    python benchmarks/reports.py [--visits 10000000] [--days 365] [--features 4] [--variants 4]

Reports read only tallies, so the visits are tallied and their rows are not stored. After the first
week, each day repeats the tallies of the one before.
"""

import argparse
import json
import statistics
import time
from datetime import date, timedelta

import msgspec
import numpy as np
from scratch import scratch

from pagebandit.cli.connect import use
from pagebandit.model.credit.outcomes import ABSENT, QUIET, Outcome, Result
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.stats.report import Filters
from pagebandit.model.stats.tally import PULSE, Table
from pagebandit.model.stats.tallying import ALL_TIME
from pagebandit.model.times import DAY
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import reports, tallies
from pagebandit.store.learning.queue import StoredVisit
from pagebandit.trainer.counting import differences
from pagebandit.trainer.intake import Change

SOURCES, DEVICES = ["ads", "email", "search", "social", "direct"], ["mobile", "desktop"]
EXPERIMENTS, REAL_DAYS = 500, 7


async def create(database, name, features, variants):
    section = {"variants": {f"v{v}": f"Text {v}" for v in range(variants)}}
    tables = {
        "name": name,
        "features": {f"f{f}": section for f in range(features)},
        "context": {"source": "category", "device": "category"},
        "segments": {"paid": {"source": "ads"}},
        "guardrails": {"unsubscribe": {}},
    }
    async with database.transaction() as connection:
        await experiments.apply(connection, convert_definition(tables), "benchmark")
    return await experiments.named(database, name)


def changes(experiment, start, count, rng):
    """A day's visits, of which about 5% buy."""
    sizes = np.array(experiment.sizes)
    held = rng.random(count) < 0.1
    pages = (rng.integers(0, sizes, (count, len(sizes))) * ~held[:, None]).astype(np.uint8)
    even = np.repeat(1 / sizes, sizes).astype("<f4").tobytes()
    control = np.concatenate([np.arange(size) == 0 for size in sizes]).astype("<f4").tobytes()
    won, found = rng.random(count) < 0.045 + 0.005 * pages[:, 0], []
    for i, (source, device) in enumerate(rng.integers(0, (5, 2), (count, 2)).tolist()):
        group, share, chances = ("holdout", 0.1, control) if held[i] else ("learner", 0.9, even)
        visit = StoredVisit(
            id=b"", origin=None, alias_of=None, step=0, seen=start + i * DAY / count,
            awaits_display=False, interruptions=None, batch=0, definition=1, source=None,
            group=group, group_probability=share, page=pages[i].tobytes(), probability=1.0,
            variant_probabilities=chances,
            context=json.dumps([SOURCES[source], DEVICES[device], not source]),
        )  # fmt: skip
        outcome = QUIET
        if won[i]:
            result = Result(True, rng.exponential(300), rng.lognormal(3.5, 1), 0.0, ("click",))
            outcome = Outcome(result, result)
        found.append(Change(visit, ABSENT, outcome))
    return found


def tallied(experiment, new, origin):
    """Both stages' tallies."""
    found = []
    for settled in (False, True):
        known = {place.segment for place, _ in found}
        facts = {"known_segments": known, "event_names": {"click"}, "origin": origin}
        found += differences(new, {1: experiment}, settled=settled, served={}, **facts)
    return found


def a_day_later(place, tally):
    if place.start == ALL_TIME:
        return place, {PULSE: Table(tally[PULSE].keys + DAY, tally[PULSE].sums)}
    return place._replace(start=place.start + DAY), tally


async def fill(database, entry, days, per_day):
    """Returns the last day's tallies, and the seconds that making and storing them took."""
    rng, origin = np.random.default_rng(0), (int(time.time()) // DAY - days - 1) * DAY
    for day in range(days):
        real = day < REAL_DAYS
        new = changes(entry.experiment, origin + day * DAY, per_day, rng) if real else None
        started = time.perf_counter()
        if real:
            last = tallied(entry.experiment, new, origin)
        else:
            last = [a_day_later(*pair) for pair in last]
        async with database.transaction() as connection:
            await tallies.add(connection, entry.id, last)
        if real:
            took = time.perf_counter() - started
    return last, took


async def timed(label, work):
    times = []
    for _ in range(7):
        started = time.perf_counter()
        msgspec.json.encode(await work())
        times.append(1000 * (time.perf_counter() - started))
    print(f"{label}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


async def measure(database, visits, days, features, variants):
    entry = await create(database, "large", features, variants)
    last, took = await fill(database, entry, days, per_day := visits // days)
    print(f"tallying, both stages: {took / per_day * 1e6:.1f} µs a visit in rounds of {per_day:,}")
    print(f"{(await reports.report(database, 'large')).visits:,} visits over {days} days")
    since = date.today() - timedelta(days + 7)
    await timed("report", lambda: reports.report(database, "large"))
    await timed("one segment", lambda: reports.report(database, "large", Filters(segment="paid")))
    await timed("all days, as a range", lambda: reports.report(database, "large", Filters(since)))
    brief = [(p, t) for p, t in last if not p.segment and p.part % 2 == 0]
    for number in range(1, EXPERIMENTS):
        other = await create(database, f"other-{number}", 4, 4)
        async with database.transaction() as connection:
            await tallies.add(connection, other.id, brief)
    await timed(f"overview of {EXPERIMENTS}", lambda: reports.overview(database))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for option, default in {"visits": 10**7, "days": 365, "features": 4, "variants": 4}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = vars(parser.parse_args())
    with scratch() as (_, url):
        use(url, lambda database: measure(database, **options))
