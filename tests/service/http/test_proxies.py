"""Requests as they arrive on a real site: with its cookies, and through its CDN."""

import httpx
import pytest

from tests.agents import CHROME
from tests.proxies import caddy
from tests.servers import Server, apply, sql

CDN = "127.0.0.9"


@pytest.mark.parametrize("kilobytes", [14, 40])
def test_the_sites_cookies_do_not_keep_a_visitor_out(server, kilobytes):
    urls = {"a": "https://a.example/", "b": "https://b.example/"}
    name = server.apply({"page": urls}, redirect={"feature": "page"})
    cookies = "; ".join(f"c{n}={'x' * 1000}" for n in range(kilobytes))
    with httpx.Client(headers={"cookie": cookies, "user-agent": CHROME}, trust_env=False) as http:
        assert http.get(f"{server.url}/pagebandit.js").status_code == 200
        assert http.get(f"{server.url}/go/{name}").headers["location"] in urls.values()


def test_behind_a_cdn_and_caddy_each_visitor_has_their_own_address(database_url, tmp_path):
    name, networks = apply(database_url), f"192.0.2.0/24 {CDN}/32"
    trusted = {"PAGEBANDIT_TRUSTED_PROXY": f"127.0.0.1 {networks}", "PAGEBANDIT_RATE_LIMIT": "200"}
    with (
        Server(tmp_path, database_url, command="serve", **trusted) as server,
        caddy(tmp_path, [server.port], CDN_NETWORKS=networks) as port,
    ):

        def source(port, sender, claimed):
            transport = httpx.HTTPTransport(local_address=sender)
            with httpx.Client(transport=transport, headers={"x-forwarded-for": claimed}) as http:
                url = f"http://127.0.0.1:{port}/v1/experiments/{name}/decide"
                visit = bytes.fromhex(http.post(url, json={}).json()["visit"])
            return sql(database_url, "select source from visit where id = $1", visit)[0][0]

        ann, bo = (source(server.port, "127.0.0.1", one) for one in ("8.1.1.1", "9.2.2.2"))
        assert ann != bo
        assert [source(port, CDN, "8.1.1.1"), source(port, CDN, "8.1.1.1, 9.2.2.2")] == [ann, bo]
        assert source(port, "127.0.0.8", "8.1.1.1") != ann  # it is not the CDN that says so
