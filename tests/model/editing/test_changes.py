import pytest

from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.definition import parse_definition
from pagebandit.model.experiment.download import download
from pagebandit.model.experiment.revision import revise
from tests.experiments import experiment

CONTEXT = {"device": "category", "hour": "number"}
MOBILE = {"variant": {"title": "b"}, "only": {"device": "mobile"}}


def said(before, after):
    def version(settings, previous=None):
        settings = {"features": {"title": "ab", "image": "xy"}, "context": CONTEXT} | settings
        return experiment(after=previous, **settings)

    old = version(before)
    return changes(old, version(after, old))


def titled(**section):
    return {"sections": {"title": {"variants": {"a": {}, "b": "Buy"}} | section}}


@pytest.mark.parametrize(
    ("before", "after", "sentence"),
    [
        (
            titled(selector="h1"),
            titled(selector="#hero"),
            "change the selector of title from “h1” to “#hero”",
        ),
        (
            titled(),
            titled(variants={"a": {}, "b": {"src": "/b.png"}}),
            "change title.b from “Buy” to image “/b.png”: it is learned afresh",
        ),
        (
            {"rules": [MOBILE]},
            {"rules": [MOBILE | {"only": {"device": ["mobile", "tablet"]}}]},
            "change a rule from (show title.b only where device is mobile) to "
            "(show title.b only where device is mobile or tablet)",
        ),
        (
            {"rules": [MOBILE]},
            {"rules": [MOBILE, {"forbid": {"title": "b", "image": "y"}}]},
            "add a rule: never show title.b together with image.y",
        ),
        (
            {"rules": [{"variant": {"title": "b"}, "until": "2031-01-31", "min_share": 0.07}]},
            {},
            "remove the rule: show title.b until 2031-01-31, to at least 7% of visitors",
        ),
        (
            {"segments": {"owls": {"hour": {"below": 5}}}},
            {"segments": {"owls": {"hour": {"below": 6}}}},
            "change segment owls from (hour is below 5) to (hour is below 6): it is learned afresh",
        ),
        ({}, {"goals": [{"click": "#buy"}]}, "add a goal: a click on “#buy”"),
        ({"holdout": 0.1}, {"holdout": 0.2}, "change holdout from 10% to 20%"),
        ({}, {"exploration": {"end": 0.05}}, "change exploration.end from 0.1% to 5%"),
        ({}, {"paths": ["/a", "/b"]}, "change paths from none to “/a”, “/b”"),
        (
            {},
            {"audience": {"device": "a\0b"}},
            "change audience from all visitors to visitors whose device is a b",
        ),
        ({}, {"guardrails": {"refund": {}}}, "add guardrails.refund"),
    ],
)
def test_d7_an_edit_is_told_from_what_to_what(before, after, sentence):
    assert said(before, after) == [sentence]


def test_d7_the_difference_between_two_long_texts_is_shown():
    def ending(word):
        return titled(variants={"a": {}, "b": "Very " * 100 + word})

    (sentence,) = said(ending("cheap"), ending("good"))
    assert "cheap” to" in sentence
    assert "good”:" in sentence
    assert len(sentence) < 200


def test_what_comes_and_goes_is_announced():
    old = experiment({"title": "abc", "image": "xy"}, context={"a": "flag", "b": "number"})
    new = experiment({"title": "acd", "offer": "pq"}, old, context={"b": "category"})
    assert [line.partition(":")[0] for line in changes(old, new)] == [
        "retire title.b (“B”)",
        "add title.d (“D”)",
        "retire feature image",
        "add feature offer, with p (“P”), q (“Q”)",
        "retire context field a",
        "change context field b from (a number) to (a category)",
    ]


def test_d5_a_second_rule_can_be_added_to_a_downloaded_file():
    old = experiment({"title": "ab", "image": "xy"}, context=CONTEXT, rules=[MOBILE])
    file = download(old) + '\n[[rules]]\nforbid = { title = "b", image = "y" }\n'
    new = revise(old, parse_definition(file.encode()), 0)
    assert changes(old, new) == ["add a rule: never show title.b together with image.y"]
