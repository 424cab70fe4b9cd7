from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.formatting import chance, lift
from pagebandit.service.dashboard.charts import Axis, Plot, axis, time_axis
from pagebandit.service.dashboard.looks import Looks
from tests.experiments import experiment


@given(st.lists(st.floats(-1e12, 1e12), max_size=5))
def test_an_axis_holds_zero_and_every_value_in_a_few_ticks(values):
    scale = axis(values)
    slack = (scale.high - scale.low) * 1e-8
    assert all(scale.low - slack <= value <= scale.high + slack for value in [0, *values])
    assert 2 <= len(scale.ticks) <= 7


def test_days_are_labelled_in_utc():
    new_year = 1_798_761_600  # 2027-01-01T00:00Z
    ticks = time_axis([new_year - 60, new_year + 3 * 86400]).ticks
    assert [label for _, label in ticks] == ["Jan 1", "Jan 2", "Jan 3", "Jan 4"]


def test_stacked_shares_lie_on_each_other():
    plot = Plot(Axis(0, 1), Axis(0, 1))
    plot.stack([0, 1], [[0.5, 0.5], [0.2, 0.8]])
    assert [mark.path for mark in plot.marks] == [
        "M0,50 100,80 100,100 0,100h0Z",
        "M0,0 100,0 100,80 0,50h0Z",
    ]


def test_figures_claim_neither_a_certainty_nor_a_negative_zero():
    assert [chance(p) for p in (0.0004, 0.5, 0.9996, None)] == [
        "<1%",
        "50%",
        ">99%",
        "–",
    ]
    assert [lift(x) for x in (-0.00001, -0.123, 2.5)] == ["+0.0%", "-12.3%", "+250%"]


def test_only_the_origins_of_an_experiments_own_images_are_allowed():
    images = {
        "relative": {"src": "/a.png"},
        "absolute": "https://cdn.example.test/b.jpg?w=2",
        "policy": {"src": "https://x.test; script-src */c.png"},
        "script": {"src": "javascript:alert(1)"},
    }
    definition = experiment({"image": images}, origins=["https://www.example.test"]).definition
    looks = Looks(definition, demo=False)
    assert looks.origins == {"https://www.example.test", "https://cdn.example.test"}
    assert [looks.of(value).image for value in images.values()] == [
        "https://www.example.test/a.png",
        "https://cdn.example.test/b.jpg?w=2",
        None,
        None,
    ]
