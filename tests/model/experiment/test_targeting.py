from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.refusal import Refusal
from pagebandit.model.web.links import with_query
from pagebandit.model.web.postbacks import PARAMETERS, read_postback
from tests.experiments import experiment

REDIRECT = {"redirect": {"feature": "f"}}


def selected(value):
    return {"sections": {"f": {"selector": "a", "variants": {"v": value}}}}


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"origins": ["example.com"]}, "origins"),
        ({"origins": ["https://example.com/shop"]}, "origins"),
        ({"paths": ["https://example.com/"]}, "paths"),
        ({"paths": {"checkout": ["/"]}}, "paths"),
        ({"goals": [{"click": "a", "url": "/"}]}, "goals[0]"),
        ({"goals": [{"url": "thanks"}]}, "goals[0].url"),
        (REDIRECT, "redirect.feature"),
        (REDIRECT | {"features": {"f": {"v": "https://{visit}.test"}}}, "features.f.variants.v"),
        (REDIRECT | {"features": {"f": {"v": "javascript:1"}}}, "features.f.variants.v"),
        (selected({"txet": "a"}), "features.f.variants.v.txet"),
        (selected({"href": " Java\tScript:1"}), "features.f.variants.v.href"),
        (selected({"attributes": {"onClick": "1"}}), "features.f.variants.v.attributes"),
        (selected({"show": "no"}), "features.f.variants.v.show"),
    ],
)
def test_a_mistake_about_the_site_is_refused_where_it_is(settings, field):
    with pytest.raises(Refusal) as refused:
        experiment(**settings)
    assert refused.value.field == field


@given(st.text())
def test_no_query_changes_where_a_url_leads(query):
    url = with_query("https://a.example/x?own=1#top", query)
    parts = urlsplit(url)
    assert (parts.netloc, parts.path, parts.fragment) == ("a.example", "/x", "top")
    assert url.isascii()
    assert url.isprintable()


@given(st.dictionaries(st.sampled_from(sum(PARAMETERS.values(), ())), st.text("1,.-{}a ")))
def test_any_postback_is_read_or_refused(sent):
    try:
        event, _ = read_postback({"visit": "a"} | sent, {}, {}, 0.0)
    except Refusal:
        return
    assert isinstance(event.get("value") or 0.0, float)
