from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.definition import convert_definition, parse_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import format_duration, parse_duration, parse_moment
from tests.experiments import experiment, tables

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/*.toml"))
FILE = 'name = "x"\n[features.title.variants]\ncalm = "Café"\n'


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_valid_and_applying_it_again_changes_nothing(path):
    first = revise(None, parse_definition(path.read_bytes()), 0)
    assert changes(first, revise(first, parse_definition(path.read_bytes()), 1)) == []


def test_a_file_saved_on_windows_reads_like_a_clean_one():
    saved = FILE.replace("\n", "\r\n").encode("utf-8-sig")
    assert parse_definition(saved) == parse_definition(FILE.encode())


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding):
    with pytest.raises(Refusal, match="UTF-8"):
        parse_definition(FILE.encode(encoding))


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"holdot": 0.1}, "holdot"),
        ({"holdout": 10}, "holdout"),
        ({"delay": "soon"}, "delay"),
        ({"delay": "0s"}, "delay"),
        ({"name": "spring sale"}, "name"),
        ({"context": {"source": "text"}}, "context.source"),
        ({"context": {f"f{i}": "flag" for i in range(31)}}, "context"),
        ({"exploration": {"ovr": "10d"}}, "exploration.ovr"),
        ({"optimize": "revenue"}, "currency"),
        ({"sections": {"title": {"varients": {"a": 1}}}}, "features.title.varients"),
        ({"features": {"title": {"a": float("nan")}}}, "features.title.variants.a"),
        ({"features": {f"f{i}": "ab" for i in range(21)}}, "features"),
        ({"features": {"title": [f"v{i}" for i in range(51)]}}, "features.title.variants"),
        ({"segments": {"owl": {"hour": {"below": 5}}}}, "segments.owl.hour"),
        ({"steps": ["one", "two"]}, "steps"),
    ],
)
def test_a_mistake_is_refused_by_the_name_of_its_key(settings, field):
    with pytest.raises(Refusal) as refused:
        experiment(**settings)
    assert refused.value.field == field


@pytest.mark.parametrize(
    "line", ['origins = ["https://a.test"]', 'delay = "1m"', "holdout = 0.2", 'goal = "purchase"']
)
@pytest.mark.parametrize("table", ["", "[[goals]]\nclick = 'a'\n", "[carry]\n"])
def test_a_setting_added_at_the_end_of_the_file_is_not_taken_for_a_variant(table, line):
    with pytest.raises(Refusal, match="move it above the first"):
        parse_definition(f"{FILE}{table}{line}".encode())


def test_a_variant_may_be_named_like_a_setting():
    lines = 'goal = "Reach yours"\ndelay = "No more waiting"\nname = "Ann"\nholdout = {}'
    assert len(parse_definition((FILE + lines).encode()).features["title"].variants) == 5


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("goal = “sale”", "in 'goal = “sale”'; text needs straight quotation marks"),
        ('holdout = "10%"', 'holdout: must be "auto", or a share below 1'),
        ('origins = "https://a.test"', "origins: must be a [list], not text"),
        ('optimize = "conversion"', 'optimize: must be one of "conversions", "revenue"'),
        ('groups.a.method = "trees"', 'groups.a.method: must be one of "fuzzy"'),
    ],
)
def test_a_slip_is_answered_with_what_to_write(line, advice):
    with pytest.raises(Refusal) as refused:
        parse_definition(f"{line}\n{FILE}".encode())
    assert advice in str(refused.value)


@pytest.mark.parametrize("text", ["90s", "1.5h", "400d", "1095d"])
def test_a_printed_duration_can_be_typed_back(text):
    assert parse_duration(format_duration(parse_duration(text))) == parse_duration(text)


def test_the_largest_stated_experiment_is_accepted():
    features = {f"f{i}": "abcdefghij" for i in range(20)}
    assert (
        experiment(features, context={f"c{i}": "category" for i in range(30)}).sizes == (10,) * 20
    )


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=6,
)
KEYS = "name features delay holdout ends context rules segments steps groups exploration start_from"


@given(st.sampled_from(KEYS.split()), JSON)
def test_any_value_under_any_key_is_either_refused_or_usable(key, value):
    try:
        made = revise(None, convert_definition(tables() | {key: value}), 0)
    except Refusal as refusal:
        assert refusal.message  # noqa: PT017
    else:
        assert sum(group.share for group in made.groups) == pytest.approx(1)


@given(st.integers(1, 500), st.sampled_from([("s", 1), ("m", 60), ("h", 3600), ("d", 86400)]))
def test_a_duration_is_its_number_times_its_unit(number, unit):
    assert parse_duration(f" {number}{unit[0]}") == number * unit[1]


def test_a_bare_end_date_includes_that_whole_utc_day():
    assert parse_moment("1970-01-02", end_of_day=True) == 2 * 86400
    assert parse_moment("1970-01-02T02:00:00+01:00", end_of_day=True) == 86400 + 3600


def test_a_segment_is_a_flag_worked_out_from_the_context():
    made = experiment(context={"hour": "number"}, segments={"owl": {"hour": {"below": 5}}})
    sent = [{"hour": 4}, {"hour": 5, "owl": True}, {}]
    assert [made.context(one) for one in sent] == [(4, True), (5, False), (None, False)]
