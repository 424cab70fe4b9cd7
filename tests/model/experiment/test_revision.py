import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.revision import revise
from pagebandit.model.refusal import Refusal
from tests.experiments import experiment, tables


@given(st.lists(st.lists(st.sampled_from("bcdef"), unique=True), min_size=2, max_size=5))
def test_a_variant_keeps_its_slot_and_the_control_its_name_through_any_edits(edits):
    current, slots = experiment({"title": "a"}), {}
    for names in edits:
        current = experiment({"title": [*names, "a"]}, after=current)
        live = current.features[0].live
        assert live.keys() == {*names, "a"}
        assert all(slots.setdefault(name, slot) == slot for name, slot in live.items())
        assert current.variants(current.control)["title"].name == "a"


def test_l2_an_edited_value_gets_a_new_slot_and_apply_says_so():
    old = experiment({"title": {"a": "Hello", "b": "Buy"}})
    new = experiment({"title": {"a": "Hello", "b": "Buy now"}}, after=old)
    assert new.features[0].live == {"a": 0, "b": 2}
    assert changes(old, new) == ["change title.b from “Buy” to “Buy now”: it is learned afresh"]
    assert experiment({"title": {"a": "Hello", "b": "Buy"}}, after=new).features[0].live["b"] == 1


def test_the_control_can_be_retired_only_by_naming_another():
    old = experiment({"title": "abc"})
    with pytest.raises(Refusal, match="is the control"):
        experiment({"title": "bc"}, after=old)
    new = experiment(
        sections={"title": {"variants": {"b": "B", "c": "C"}, "control": "c"}}, after=old
    )
    assert new.control.tolist() == [2]


def test_a_calendar_keeps_its_start_until_the_schedule_itself_is_edited():
    first = experiment(exploration={"over": "10d", "end": 0}, now=100)
    second = experiment(after=first, exploration={"over": "10d", "end": 0}, holdout=0.3, now=200)
    third = experiment(after=second, exploration={"over": "5d"}, now=300)
    assert (second.scheduled, third.scheduled) == (100, 300)
    shares = [first.definition.exploration.share(0, days * 86400) for days in (0, 5, 10, 20)]
    assert shares == [1, 0.5, 0, 0]


def test_the_default_random_share_decays_with_the_evidence_to_a_floor_above_zero():
    shares = [experiment().definition.exploration.share(seen, 0) for seen in (0, 10, 100, 10**6)]
    assert shares == sorted(shares, reverse=True)
    assert shares[0] == 1
    assert 0 < shares[-1] < 0.01


def test_a_file_without_a_holdout_gets_an_automatic_one_unless_0_1_0_made_the_experiment():
    unsaid, automatic = (convert_definition(tables(**more)) for more in ({}, {"holdout": "auto"}))
    new = revise(None, unsaid, 0)
    assert new.sizes_holdout
    assert revise(new, automatic, 0) is new
    body = msgspec.to_builtins(new)
    del body["usual_holdout"], body["definition"]["holdout"]
    old = msgspec.convert(body, Experiment)
    assert old.groups[0].share == 0.1
    assert revise(old, unsaid, 0) is old
    assert revise(old, convert_definition(tables(holdout=0.1)), 0) is old
    assert revise(revise(old, automatic, 0), unsaid, 0).sizes_holdout
