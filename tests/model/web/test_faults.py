import numpy as np
import pytest

from pagebandit.model.stats.script_errors import ErrorCounts, far_more_errors
from pagebandit.model.times import DAY
from pagebandit.model.web.faults import faults_of, old_tag_fault
from pagebandit.model.web.overlap import overlaps
from pagebandit.model.web.sightings import Sighting, Sightings, variant_subject
from tests.experiments import experiment

NOW = 20_000.5 * DAY


def titled(selector="h1", **settings):
    sections = {"title": {"selector": selector, "variants": {"a": "A", "b": "B"}}}
    return experiment(sections=sections, **settings)


def seen(of, *rows):
    """Each row is a kind, a subject, a count and how many seconds ago."""
    return Sightings(of, [Sighting(k, s, int((NOW - t) // DAY), n, NOW - t) for k, s, n, t in rows])


def named(of, *rows):
    return [(fault.kind, fault.subject) for fault in faults_of(seen(of, *rows), NOW)]


def test_a_selector_is_a_fault_while_it_is_missed_and_not_found():
    missed = "missing", "h1", 5, 60
    assert named(titled(), missed, ("found", "h1", 9000, DAY)) == [("selector", "h1")]
    assert named(titled(), missed, ("found", "h1", 1, 0)) == []
    assert named(titled("h2"), missed) == []
    assert named(titled(), ("missing", "h1", 5, 8 * DAY)) == []


def test_d9_a_refused_origin_is_a_fault_until_it_is_listed():
    refused = "origin", "https://b.test", 3, 0
    assert named(titled(origins=["https://a.test"]), refused) == [("origin", "https://b.test")]
    assert named(titled(origins=["https://b.test"]), refused) == []


def test_an_old_tag_is_a_fault_until_the_site_s_tag_has_been_seen():
    assert old_tag_fault(seen(titled(), ("old_tag", "", 2, 60)), NOW).count == 2
    assert not old_tag_fault(seen(titled(), ("old_tag", "", 2, 60), ("tag", "", 1, 0)), NOW)


def test_b26_a_variant_with_far_more_script_errors_is_named():
    a, b = (variant_subject(titled(), "title", name) for name in "ab")
    rows = [("shown", a, 200, 0), ("threw", a, 4, 0), ("shown", b, 100, 0), ("threw", b, 30, 0)]
    (fault,) = faults_of(seen(titled(), *rows), NOW)
    assert (fault.kind, fault.subject) == ("errors", "title=b")
    assert "30.0%" in fault.advice
    assert "2.0%" in fault.advice


def test_errors_of_the_whole_site_are_not_blamed_on_the_variant_that_was_growing():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(2000):
        days = []
        for share, rate in zip(np.linspace(0.1, 0.9, 7), [0.01] * 5 + [0.3] * 2, strict=True):
            ours = rng.binomial(300, share)
            days.append(
                ErrorCounts(
                    ours, rng.binomial(ours, rate), 300 - ours, rng.binomial(300 - ours, rate)
                )
            )
        alarms += any(far_more_errors(days[:end]) for end in range(1, 8))
    assert alarms <= 10


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ({"selector": "main>h1, .cta"}, {"selector": "main > h1"}, ["main>h1"]),
        ({"paths": ["/blog/*"]}, {"paths": ["/a", "/Blog/post/"]}, ["h1"]),
        ({"paths": ["/a"]}, {"paths": ["/b"]}, []),
        ({"selector": "h2"}, {}, []),
        ({"site": "other"}, {}, []),
        ({"origins": ["https://a.test"]}, {"origins": ["https://b.test"]}, []),
        ({"origins": ["https://www.a.test"]}, {"origins": ["https://*.a.test"]}, ["h1"]),
    ],
)
def test_b27_experiments_overlap_if_they_share_a_selector_on_one_page(ours, theirs, expected):
    found = overlaps(titled(**ours).definition, [titled(name="other", **theirs).definition])
    assert [overlap.selector for overlap in found] == expected
