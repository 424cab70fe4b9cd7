from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.definition import convert_definition, parse_definition
from pagebandit.model.experiment.download import download, tables_of
from pagebandit.model.experiment.revision import revise
from pagebandit.service.dashboard.editing.form import (
    ChoiceRow,
    ConditionRow,
    FeatureRow,
    Form,
    GoalRow,
    Moment,
    PartRow,
    RuleRow,
    SegmentRow,
    VariantRow,
    form_of,
)
from pagebandit.service.dashboard.editing.mistakes import Mistakes
from pagebandit.service.dashboard.editing.saving import edited
from tests.experiments import experiment

ROOT = Path(__file__).parents[4]
FILES = [*sorted(ROOT.glob("examples/*.toml")), ROOT / "tests/every_key.toml"]
NOW = datetime(2030, 6, 1, tzinfo=UTC).timestamp()
KEYS = st.sampled_from(["src", "href", "text", "color", "1", "__proto__", "a.b"])
LEAVES = st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | st.text(max_size=9)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4
)
TWO = {"title": "ab", "image": "xy"}  # the form's ids for these are variant-0 to variant-3
MOBILE = {"variant": {"title": "b"}, "only": {"device": "mobile"}}


def submit(form, opened, current=None, seen=None):
    """The merged tables, the conflicts and the mistakes."""
    mistakes = Mistakes(NOW)
    sent = msgspec.json.decode(msgspec.json.encode(form), type=Form)
    tables, conflicts, _ = edited(sent, opened, current or opened, seen or {}, mistakes)
    return tables, conflicts, mistakes.found


def saved(form, opened, current=None):
    tables, conflicts, mistakes = submit(form, opened, current)
    assert (conflicts, mistakes) == ([], [])
    return revise(current or opened, convert_definition(tables), 0)


def variant(kind, value="", **more):
    return VariantRow(parts=[PartRow(kind, value)], **more)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_an_untouched_form_and_a_downloaded_file_change_nothing(file):
    old = revise(None, parse_definition(file.read_bytes()), 0)
    assert saved(form_of(old), old) is old
    assert parse_definition(download(old).encode()) == old.definition


@given(st.dictionaries(st.sampled_from("ab21"), VALUES, min_size=2), st.floats(0, 0.99))
def test_any_values_survive_the_form_and_the_download(variants, holdout):
    old = experiment({"title": variants}, holdout=holdout)
    form = form_of(old)
    form.features[0].name = "renamed"  # so that the values are read from the form, not kept
    assert saved(form, old).definition.features["renamed"].variants == variants
    elsewhere = revise(None, parse_definition(download(old).encode()), 0)
    assert elsewhere.variants(elsewhere.control) == old.variants(old.control)
    assert elsewhere.definition.features["title"].variants == variants


def test_an_edit_leaves_all_else_as_it_was_spelt_even_a_date_that_has_passed():
    old = experiment(
        ends="2020-01-01T10:00:30+02:00",
        context={"hour": "number", "device": "category"},
        segments={"owls": {"hour": {"below": 5}, "device": ["TV, large"]}},
        rules=[{"forbid": {"title": ["bold"], "button": "blue"}}],
        groups={"a": {"strategy": "thompson", "per_segment": True, "share": 0.07}, "b": {}},
        guardrails={"refund": {"pause": True}},
        goals=[{"seconds": 30, "event": "read"}],
        carry={"a.offer": "subid"},
    )
    form = form_of(old)
    form.settings["holdout"] = "2,5"
    assert saved(form, old).definition == msgspec.structs.replace(old.definition, holdout=0.025)


def test_the_control_follows_the_form_not_the_order():
    old = experiment({"title": "ab"})
    for was, now in "ab", "ba":
        form = form_of(old)
        for row in form.features[0].variants:
            row.control = row.name == now
        new = saved(form, old)
        assert changes(old, new) == [f"change the control of title from {was} to {now}"]
        old = new


def test_features_and_variants_get_names_by_themselves():
    old = experiment({"headline": "ab"})
    form = form_of(old)
    texts = ["Don’t wait: get your Fridays back!", "Notes", "Größe", "Größe!", "🎉"]
    variants = [variant("original", control=True), *(variant("text", text) for text in texts)]
    variants += [variant("src", "https://a.example/img/team-photo.jpg?w=2"), variant("hidden")]
    form.features.append(FeatureRow(role="headline", selector="h2", variants=variants))
    assert list(saved(form, old).definition.features["headline-2"].variants) == [
        *("original", "dont-wait-get-your", "notes-2", "größe", "größe-2", "variant"),
        *("team-photo", "hidden"),
    ]


def test_the_fields_for_who_and_when_become_the_files_keys():
    old = experiment(TWO)
    form = form_of(old)
    form.settings |= {"traffic": "25", "aim": "learn", "notes": "Shorter is better"}
    form.settings |= {"starts": Moment("2031-01-01", "09:30"), "ends": Moment("2031-02-01")}
    form.audience = [ConditionRow("utm_medium", values='cpc, "paid, social"')]
    form.segments = [SegmentRow("owls", [ConditionRow("hour", "between", high="5")])]
    form.features[0].variants.append(variant("text", "Sleepless?", id="new"))
    form.rules = [
        RuleRow("only", [ChoiceRow("new")], [ConditionRow("owls", values="yes")]),
        RuleRow("forbid", [ChoiceRow("new"), ChoiceRow("variant-1"), ChoiceRow("variant-3")]),
        RuleRow("dates", [ChoiceRow("variant-3")], until=Moment("2031-01-15")),
        RuleRow("share", [ChoiceRow("variant-1")], share="10"),
    ]
    tables = tables_of(saved(form, old).definition)
    del tables["features"]
    assert tables == {
        "name": "test",
        "holdout": "auto",
        "traffic": 0.25,
        "aim": "learn",
        "notes": "Shorter is better",
        "starts": "2031-01-01T09:30Z",
        "ends": "2031-02-01",
        "audience": {"utm_medium": ["cpc", "paid, social"]},
        "context": {"hour": "number", "utm_medium": "category"},
        "segments": {"owls": {"hour": {"below": 5}}},
        "rules": [
            {"variant": {"title": "sleepless"}, "only": {"owls": True}},
            {"forbid": {"title": ["sleepless", "b"], "image": "y"}},
            {"variant": {"image": "y"}, "until": "2031-01-15"},
            {"variant": {"title": "b"}, "min_share": 0.1},
        ],
    }


def test_d4_every_mistake_is_marked_at_its_field_in_the_forms_words():
    old = experiment(TWO)
    form = form_of(old)
    form.features[0].variants[1].parts = [PartRow("text", " ", id="empty")]
    form.settings |= {"holdout": "100", "ends": Moment("2030-05-31"), "delay": "soon"}
    form.audience = [ConditionRow("device", values="phone", id="phone")]
    form.goals = [GoalRow("url", "thanks", id="path")]
    form.rules = [RuleRow("share", [ChoiceRow("gone", id="choice")], share="ten", id="rule")]
    form.more = "[[rules"
    found = {(mistake.row, mistake.key): mistake.message for mistake in submit(form, old)[2]}
    expected = {
        ("empty", "value"): "Type this variant’s text",
        ("", "holdout"): "a percentage from 0 to 99",
        ("", "ends"): "2030-05-31 has passed",
        ("", "delay"): "such as 30s",
        ("phone", "values"): "desktop, mobile and tablet",
        ("path", "target"): "such as /thanks",
        ("choice", "variant"): "Choose a variant",
        ("rule", "share"): "a percentage",
        ("", "more"): "valid TOML",
    }
    assert found.keys() == expected.keys()
    assert [key for key, words in expected.items() if words not in found[key]] == []


def test_a_device_that_the_sites_own_code_has_sent_is_no_mistake():
    old = experiment(TWO)
    form = form_of(old)
    form.audience = [ConditionRow("device", values="Phone")]
    assert submit(form, old, seen={"device": ["phone"]})[2] == []


@pytest.mark.parametrize("as_toml", [False, True])
def test_d5_a_second_rule_holds_beside_the_first(as_toml):
    old = experiment(TWO, rules=[MOBILE], context={"device": "category"})
    form = form_of(old)
    if as_toml:
        form.more += '[[rules]]\nforbid = { title = "b", image = "y" }'
    else:
        form.rules.append(RuleRow("forbid", [ChoiceRow("variant-1"), ChoiceRow("variant-3")]))
    rules = tables_of(saved(form, old).definition)["rules"]
    assert rules == [MOBILE, {"forbid": {"title": "b", "image": "y"}}]


EDITS = {
    "reword b": lambda form: setattr(form.features[0].variants[1].parts[0], "value", "Better"),
    "add a title": lambda form: form.features[0].variants.append(variant("text", "New")),
    "add another": lambda form: form.features[0].variants.append(variant("text", "Other")),
    "selector": lambda form: setattr(form.features[1], "selector", "#hero"),
    "holdout": lambda form: form.settings.update(holdout="20"),
    "exploration": lambda form: form.settings.update({"exploration.end": "1"}),
    "remove the rule": lambda form: form.rules.pop(0),
    "add a rule": lambda form: form.rules.append(
        RuleRow("share", [ChoiceRow("variant-3")], share="5")
    ),
    "add a goal": lambda form: form.goals.append(GoalRow("click", "#buy")),
    "audience": lambda form: form.audience.append(ConditionRow("country", values="DE")),
}


@given(st.permutations(list(EDITS)), st.integers(1, 5), st.integers(1, 5))
def test_d8_two_tabs_that_edit_different_things_give_what_one_tab_would(names, first, second):
    old = experiment(TWO, rules=[MOBILE], context={"device": "category"})

    def tab(own):
        form = form_of(old)
        for name in own:
            EDITS[name](form)
        return form

    theirs = saved(tab(names[:first]), old)
    both = saved(tab(names[first : first + second]), old, theirs)
    assert both.definition == saved(tab(names[: first + second]), old).definition
    assert saved(tab(names[:first]), old, both) is both  # as when the answer to Save was lost


def test_d8_two_tabs_that_edit_the_same_thing_are_told_so():
    old = experiment(TWO, rules=[MOBILE], context={"device": "category"})
    forms = form_of(old), form_of(old)
    for form, word in zip(forms, ["tablet", "desktop"], strict=True):
        form.features[0].variants[1].parts[0].value = form.rules[0].conditions[0].values = word
    tables, conflicts, _ = submit(forms[1], old, saved(forms[0], old))
    assert conflicts == ["features.title.variants.b", "rules"]
    assert tables["features"]["title"]["variants"]["b"] == "desktop"


def test_a_default_that_the_browser_spells_out_or_leaves_out_is_no_edit():
    old = experiment(aim="balanced", optimize="conversions")
    form = form_of(old)
    form.settings |= {"site": "default", "aim": "", "optimize": "", "traffic": "100"}
    assert saved(form, old) is old
