from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.definition import convert_definition, parse_definition
from pagebandit.model.experiment.download import download
from pagebandit.model.experiment.revision import revise
from pagebandit.model.refusal import Refusal
from pagebandit.service.dashboard.draft import Draft, draft_of, tables_from
from tests.experiments import experiment

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/*.toml"))
KEYS = st.sampled_from(["src", "href", "text", "1", "__proto__", "a.b"])
LEAVES = st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | st.text(max_size=9)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4
)


def saved(draft, old):
    sent = msgspec.json.decode(msgspec.json.encode(draft), type=Draft)
    return revise(old, convert_definition(tables_from(sent, old)), 0)


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_an_untouched_form_and_a_downloaded_file_change_nothing(file):
    old = revise(None, parse_definition(file.read_bytes()), 0)
    assert changes(old, saved(draft_of(old), old)) == []
    assert changes(old, revise(old, parse_definition(download(old).encode()), 0)) == []


@given(st.dictionaries(st.sampled_from("ab21"), VALUES, min_size=1), st.floats(0, 0.99))
def test_any_values_survive_the_form_and_the_download(variants, holdout):
    old = experiment({"title": variants}, holdout=holdout)
    assert changes(old, saved(draft_of(old), old)) == []
    elsewhere = revise(None, parse_definition(download(old).encode()), 0)
    assert elsewhere.variants(elsewhere.control) == old.variants(old.control)
    assert elsewhere.definition.features["title"].variants == variants


def test_an_edit_keeps_the_keys_that_have_no_field():
    old = experiment(
        context={"hour": "number"},
        segments={"owls": {"hour": {"below": 5}}},
        rules=[{"forbid": {"title": "bold", "button": "blue"}}],
        groups={"a": {"strategy": "thompson", "per_segment": True, "share": 0.07}, "b": {}},
        guardrails={"refund": {"pause": True}},
        goals=[{"seconds": 30, "event": "read"}],
        carry={"a.offer": "subid"},
    )
    draft = draft_of(old)
    draft.settings["holdout"] = "25"
    assert saved(draft, old).definition == msgspec.structs.replace(old.definition, holdout=0.25)


def test_the_control_follows_the_form_not_the_order():
    old = experiment({"title": "ab"})
    draft = draft_of(old)
    draft.features[0].variants[0].control, draft.features[0].variants[1].control = False, True
    assert changes(old, saved(draft, old)) == ["change the control of title from a to b"]


@pytest.mark.parametrize(
    ("spoil", "field"),
    [
        (lambda d: d.settings.update(holdout="ten"), "holdout"),
        (lambda d: d.settings.update(holdout="NaN"), "holdout"),
        (lambda d: setattr(d, "more", "[[rules"), "more"),
        (lambda d: setattr(d, "more", 'name = "other"'), "more"),
        (lambda d: d.features.append(d.features[0]), "features"),
        (lambda d: setattr(d.features[0].variants[0], "kind", "json"), "features.t.variants.a"),
    ],
)
def test_a_mistake_in_the_form_is_refused_with_its_place(spoil, field):
    old = experiment({"t": "ab"})
    spoil(draft := draft_of(old))
    with pytest.raises(Refusal) as refused:
        saved(draft, old)
    assert refused.value.field == field
