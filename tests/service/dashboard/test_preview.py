"""Preview tells the truth about whom it describes and which page it shows."""

from tests.servers import ADMIN

CONTEXT = {"source": "category", "cart": "number"}


def preview(server, name, **call):
    return server.post(f"/v1/experiments/{name}/preview", call, key=True)


def test_d10_a_stored_visitor_is_previewed_with_their_stored_context(server):
    rule = {"variant": {"title": "bold"}, "only": {"source": "ads"}}
    name = server.apply(context=CONTEXT, rules=[rule], groups={"learner": {"strategy": "even"}})
    server.decide(name, "u1", context={"source": "Ads", "cart": 30})
    found = preview(server, name, visitor="u1")
    assert (found["context"], found["returning"]) == ({"source": "ads", "cart": 30}, True)
    assert found["probabilities"]["title"]["bold"] > 0  # which the rule allows only for ads
    changed = preview(server, name, visitor="u1", context={"source": "mail"})
    assert changed["context"] == {"source": "mail", "cart": 30}
    page = server.http.get(f"/dashboard/experiments/{name}/preview?visitor=u1", headers=ADMIN).text
    assert "ads (as stored)" in page
    assert "keep their page" in page
    assert "No visitor with this id" in preview(server, name, visitor="u2")["warnings"][0]


def test_d10_without_visits_no_rate_is_invented_and_a_forced_page_is_called_so(server):
    name = server.apply(context=CONTEXT)
    found = preview(server, name, context={"source": "ads"}, variants={"title": "bold"})
    assert (found["rates"], found["rate"], found["warnings"]) == (None, None, [])
    address = f"/dashboard/experiments/{name}/preview?variant.title=bold"
    page = server.http.get(address, headers=ADMIN).text
    assert "You forced this page" in page
    assert "Predicted rate" not in page
    assert "most likely" not in page


def test_d10_a_value_that_was_never_seen_gets_a_warning_with_those_that_were(server):
    name = server.apply(context=CONTEXT)
    for cart in 10, 50:
        server.decide(name, context={"source": "ads", "cart": cart})
    assert preview(server, name, context={"source": "ADS", "cart": 20})["warnings"] == []
    source, cart = preview(server, name, context={"source": "adz", "cart": 5000})["warnings"]
    assert "adz for source was never seen" in source
    assert "values are ads" in source
    assert "from 10 to 50" in cart
