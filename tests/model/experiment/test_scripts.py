import pytest

from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.scripts import scripted


def found(value):
    features = {"title": {"variants": {"plain": "Plan your week", "other": value}}}
    return list(scripted(convert_definition({"name": "x", "features": features})))


@pytest.mark.parametrize(
    "value",
    [
        {"html": "<b>Go</b>"},
        {"hero": [{"html": "<b>Go</b>"}]},
        {"href": " Java\tScript:go()"},
        {"link": "javascript:go()"},
        {"src": "data:text/html,<script>go()</script>"},
        {"src": "data:image/svg+xml,<svg onload='go()'/>"},
        {"attributes": {"onclick": "go()"}},
        {"attributes": {"x-init": "go()"}},
        {"attributes": {"data-bind": "click: go"}},
        {"attributes": {"HREF": "javascript:go()"}},
    ],
    ids=str,
)
def test_markup_code_addresses_and_unknown_attributes_can_run_script(value):
    assert found(value) == [("title", "other")]


@pytest.mark.parametrize(
    "value",
    [
        "JavaScript: the good parts <script>",
        {"text": "Data: the new oil", "alt": "javascript: a logo"},
        {"href": "https://www.example.com/javascript:", "src": "data:image/png;base64,AAAA"},
        {"attributes": {"aria-label": "Buy", "target": "_blank"}, "style": {"color": "red"}},
        [1, 2.5, False],
    ],
    ids=str,
)
def test_text_links_images_and_styles_cannot(value):
    assert found(value) == []
