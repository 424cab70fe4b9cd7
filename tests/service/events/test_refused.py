"""Whichever way a sale comes in, its refusal is counted by its cause where the user looks."""

from tests.servers import ADMIN, eventually, run
from tests.team import key_holder, new_site


def alerts(report):
    return {check["name"] for check in report["health"] if not check["ok"]}


def test_p9_refused_sales_are_in_the_report_on_setup_in_the_metrics_and_in_an_alert(server):
    site, other = new_site(server), new_site(server)
    name, sibling, foreign = (server.apply(site=each) for each in (site, site, other))
    visit = server.decide(name)["visit"]
    server.wait_for_workers()
    network, shop = (key_holder(server, kind, site) for kind in ("postback", "server"))
    for query in (
        {"subid": visit[:24]},
        {"subid": visit, "status": "maybe"},
        {"subid": visit, "payout": "1,234"},
        {"subid": "{subid}"},
        {"subid": server.decide(foreign)["visit"]},
    ):
        assert network.get("/v1/postback", params=query).is_client_error
    assert shop.post("/v1/convert", json={"visit": visit, "status": "maybe"}).is_client_error
    shop.post("/v1/upload", json={"events": [{"visit": visit, "value": "much"}, {"visit": visit}]})
    server.post(f"/v1/keys/{network.id}/revoke", key=True)
    assert network.get("/v1/postback", params={"subid": visit}).status_code == 401

    everywhere = {"visit": 1, "macro": 1}  # those that name none of the site's experiments
    expected = everywhere | {"visit": 2, "status": 2, "value": 2, "key": 1}
    eventually(lambda: server.report(name)["refused"] == expected)
    assert [server.report(each)["refused"] for each in (sibling, foreign)] == [everywhere, {}]
    assert ["refused" in alerts(server.report(each)) for each in (name, sibling)] == [True, False]
    setup = server.http.get(f"/dashboard/experiments/{name}/setup", headers=ADMIN).text
    assert "2 sales were refused: the status is not" in setup
    assert server.metric("pagebandit_refused_sales", experiment=name) == 8


def test_the_upload_command_s_refused_rows_are_in_the_terminal_report(server, tmp_path):
    name, file = server.apply(), tmp_path / "sales.csv"
    file.write_text(f"visit,value\n{server.decide(name)['visit'][:20]},5\n")
    assert run("upload", file, "--database-url", server.database_url).returncode == 1
    report = run("report", name, "--database-url", server.database_url).stdout
    assert "1 sale was refused: the visit id" in report


def test_an_unexpanded_macro_is_named_in_the_report_and_no_key_reaches_the_log(server):
    name = server.apply(site=(site := new_site(server)))
    key = server.post("/v1/keys", {"name": "n", "kind": "postback", "site": site}, True)["key"]
    macros = ["{subid}", "[subid]", "#s1#", "%sid%", "${SUBID}", "{{id}}", "__CLICK__", "$subid"]
    visit = server.decide(name)["visit"]
    server.wait_for_workers()
    for query in [*({"subid": macro} for macro in macros), {"subid": visit, "txid": "{txid}"}]:
        response = server.http.get("/v1/postback", params={"key": key, **query})
        assert (response.status_code, "did not expand" in response.text) == (400, True)

    def faults():
        return {fault["subject"]: fault["count"] for fault in server.report(name)["faults"]}

    eventually(lambda: faults() == {"subid": 8, "txid": 1})
    for method, path in [("GET", "/v1/postbak"), ("PUT", "/v1/postback")]:
        assert key not in server.http.request(method, f"{path}?key={key}").text
    assert key not in server.log.read_text() + server.http.get("/metrics", headers=ADMIN).text
