"""Published results from public data, which is not part of the project."""

import csv
import gzip
import math
from collections import defaultdict

import numpy as np
import pytest

from benchmarks.ledgers import ledger, report
from pagebandit.model.reporting import health
from tests.experiments import experiment
from tests.public_data import public


def rows(name):
    with gzip.open(public(name), "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_hillstroms_table_is_reproduced():
    customers = rows("hillstrom/hillstrom.csv.gz")
    mails = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
    version = experiment({"mail": mails}, holdout=1 / 3, groups={"mens": {}, "womens": {}})
    groups = [mails.index(row["segment"]) for row in customers]
    visited, bought, spent = (
        np.array([float(row[key]) for row in customers]) for key in ("visit", "conversion", "spend")
    )
    found = report(ledger(version, groups, bought, values=spent, events={"visit": visited}))
    by_visit = report(ledger(version, groups, visited))
    table = [
        (
            g.visits,
            f"{v.conversions / v.visits:.3%}",
            f"{g.conversions / g.visits:.3%}",
            round(g.value / g.visits, 3),
        )
        for g, v in zip(found.groups.values(), by_visit.groups.values(), strict=True)
    ]
    assert table == [
        (21_306, "10.617%", "0.573%", 0.653),
        (21_307, "18.276%", "1.253%", 1.423),
        (21_387, "15.140%", "0.884%", 1.077),
    ]
    mens = found.comparisons[0]
    assert (mens.group, mens.against, mens.lift.verdict) == ("mens", "holdout", "higher")
    assert mens.lift.estimate == pytest.approx(1.253 / 0.573 - 1, abs=0.005)
    assert mens.revenue_lift.estimate == pytest.approx(1.423 / 0.653 - 1, abs=0.005)
    assert found.events[0].lift.estimate == pytest.approx(16.705 / 10.617 - 1, abs=0.001)
    assert all(check.ok for check in found.health)
    for pair in found.comparisons:
        print(pair)


def test_the_ratio_alarm_tells_upworthys_faulty_tests_from_its_sound_ones():
    tests, alarms = defaultdict(list), defaultdict(list)
    for row in rows("upworthy/packages.csv.gz"):
        key = row["clickability_test_id"], row["randomisation_suspect"]
        tests[key].append(int(row["impressions"]))
    for (_, suspect), counts in tests.items():
        odds = health.ratio_log_odds(counts, [1 / len(counts)] * len(counts))
        alarms[suspect].append(odds >= math.log(health.RATIO_ODDS))
    print({suspect: (sum(found), len(found)) for suspect, found in alarms.items()})
    # A fixed-horizon test at the same level finds 67% and 0.45%.
    assert np.mean(alarms["1"]) > 0.5
    assert np.mean(alarms["0"]) < 0.0045
