import pytest

from tests.servers import ADMIN

ODD = (
    "%00",
    "%ff",
    "-1",
    "1e999",
    "9" * 400,
    "0001-01-01",
    "9999-12-31",
    "http://[",
    "http://[:::]",
)
ASKED = {
    "": ("page", "sort", "show", "search"),
    "/experiments/NAME": ("from", "to", "segment", "measure"),
    "/experiments/NAME/segments": ("step",),
    "/experiments/NAME/preview": ("context.n", "visitor", "group", "variant.title", "page"),
}


@pytest.mark.parametrize("path", ASKED)
def test_an_odd_query_gets_a_page_that_explains_and_never_an_internal_error(server, path):
    address = "/dashboard" + path.replace("NAME", server.apply(context={"n": "number"}))
    for query in [f"{key}={value}" for key in ASKED[path] for value in ODD]:
        answer = server.http.get(f"{address}?{query}", headers=ADMIN)
        assert answer.status_code in (200, 400), query
        assert answer.headers["content-type"].startswith("text/html")


def test_an_unknown_experiment_is_a_page_that_says_so(server):
    answer = server.http.get("/dashboard/experiments/nothing/edit", headers=ADMIN)
    assert answer.status_code == 404
    assert "There is no experiment named" in answer.text


def test_names_that_python_or_javascript_use_are_only_names(server):
    names = ["items", "values", "get", "__proto__", "keys"]
    name = server.apply(dict.fromkeys(names, names), groups={"items": {}, "values": {}})
    server.decide(name)
    for tab in "", "/preview", "/edit", "/setup":
        answer = server.http.get(f"/dashboard/experiments/{name}{tab}", headers=ADMIN)
        assert answer.status_code == 200
        assert "__PROTO__" in answer.text
        assert "built-in method" not in answer.text


def test_each_group_of_a_head_to_head_is_given_its_own_random_share(server):
    groups = {"static": {"strategy": "fixed"}, "anything": {"strategy": "even"}}
    name = server.apply(groups=groups)
    page = server.http.get(f"/dashboard/experiments/{name}", headers=ADMIN).text
    assert "0.0% in static, 100.0% in anything" in page


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/dashboard/experiment", 404),
        ("/dashboard/experiments/a/b/c", 404),
        ("/dashboard/static/nothing.js", 404),
        ("/Dashboard/%3Cscript%3E", 404),
        ("/dashboard/save", 405),
        ("/go", 404),
        ("/go/mistyped", 404),
        ("/go/%3Cscript%3E/more", 404),
    ],
)
def test_a_wrong_address_for_people_gets_a_page(server, path, status):
    answer = server.http.get(path)
    assert answer.status_code == status
    assert answer.headers["content-type"].startswith("text/html")
    assert "<script" not in answer.text
    assert ("Go to the dashboard" in answer.text) != path.startswith("/go")


def test_any_other_error_is_a_page_for_a_browser_and_json_for_a_program(server):
    for path in "/dashbord", "/v1/experiments/any/file":
        opened = server.http.get(path, headers={"accept": "text/html,application/xml;q=0.9"})
        called = server.http.get(path)
        assert "Go to the dashboard" in opened.text
        assert (opened.status_code, "error" in called.json()) == (called.status_code, True)
