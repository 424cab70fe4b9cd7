import json
import re

import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from pagebandit.service.visitors.agents import LONGEST_AGENT, AgentPatterns, kind_of
from tests.agents import CHROME, GOOGLEBOT, PHONE
from tests.experiments import tables
from tests.public_data import public
from tests.servers import ADMIN, Server, run, sql

TOOLS = ["", "curl/8.5.0", "python-httpx/0.28", "node", "Go-http-client/1.1", "WordPress/6.4; x"]


def context_of(server, decision):
    query = "select context from visit where id = $1"
    return json.loads(sql(server.database_url, query, bytes.fromhex(decision["visit"]))[0][0])


def decide(server, name, headers, **body):
    return server.http.post(f"/v1/experiments/{name}/decide", json=body, headers=headers).json()


def test_no_browser_of_the_corpus_is_taken_for_a_crawler_and_most_crawlers_are():
    def caught(kind):
        lines = public(f"user-agents/isbot_{kind}.jsonl").read_text().splitlines()
        agents = [json.loads(line)["user_agent_string"][:LONGEST_AGENT] for line in lines]
        return sum(kind_of(agent) != "browser" for agent in agents) / len(agents)

    assert caught("browsers") == 0
    assert caught("crawlers") > 0.65


def test_the_quick_search_agrees_with_the_regular_expressions():
    entries = CRAWLER_USER_AGENTS_DATA[::5]
    patterns = [entry["pattern"] for entry in entries[::2]]
    quick, slow = AgentPatterns(patterns), re.compile("|".join(patterns))
    agents = [agent for entry in entries for agent in entry["instances"]]
    assert [quick.match(agent) for agent in agents] == [bool(slow.search(a)) for a in agents]


def test_who_is_a_crawler_depends_on_the_way_in(server):
    name = server.apply()

    def group(agent, key=(), **body):
        return decide(server, name, {"user-agent": agent, **dict(key)}, **body)["group"]

    assert {group(tool) for tool in TOOLS} == {"learner"}
    assert {group(tool, edits=True) for tool in TOOLS} == {"crawler"}
    assert group(GOOGLEBOT, ADMIN) == group(GOOGLEBOT, ADMIN, user_agent=CHROME) == "learner"
    assert group("node", ADMIN, user_agent=GOOGLEBOT) == "crawler"
    seen = [decide(server, name, {"user-agent": GOOGLEBOT}) for _ in range(10)]
    assert {(d["visit"], *d["variants"].values()) for d in seen} == {("uncounted", "calm", "green")}
    assert server.settled_report(name, (0,))["visits"] == len(TOOLS) + 2


def test_what_a_caller_sends_beats_what_is_worked_out_and_a_server_is_not_its_visitor(server):
    name = server.apply(context={"device": "category", "language": "category", "hour": "flag"})
    own = {"user-agent": CHROME.encode() + b"\xff", "accept-language": "fr"}
    assert context_of(server, decide(server, name, own, arrival={"hour": 5})) == [
        "desktop",
        "fr",
        None,
    ]
    assert context_of(server, decide(server, name, own, context={"device": "tv"}))[0] == "tv"
    assert context_of(server, decide(server, name, own | ADMIN)) == [None] * 3
    assert context_of(server, decide(server, name, ADMIN, user_agent=PHONE))[0] == "mobile"


def test_a_page_that_the_rules_withhold_is_previewed_only_by_its_link(server):
    name = server.apply(rules=[{"variant": {"title": "bold"}, "from": "2099-01-01"}])
    forced = {"variants": {"title": "bold"}}
    assert decide(server, name, {}, preview=forced)["field"] == "preview.token"
    url = ("https://example.com/?a=1", "title=bold", "--database-url", server.database_url)
    link, token = run("preview-link", name, *url).stdout.strip().split("&pb_token=")
    assert link == f"https://example.com/?a=1&pb_preview={name}&pb.title=bold"
    shown = decide(server, name, {}, preview=forced | {"token": token})
    assert (shown["visit"], shown["variants"]["title"]) == ("uncounted", "bold")


@pytest.mark.parametrize(
    ("operation", "served"),
    [(None, None), ("pause", "calm"), ("archive", "calm"), ("ship", "bold")],
)
def test_c19_a_preview_without_a_token_reveals_nothing_that_is_not_being_served(
    server, operation, served
):
    rules = [{"variant": {"title": "secret"}, "from": "2099-01-01"}]
    name = server.apply({"title": ["calm", "bold", "plain", "secret"]}, rules=rules)
    if operation:
        body = {"variants": {"title": served}} if operation == "ship" else {}
        server.operate(name, operation, **body)

    def ask(variant, headers=None):
        return decide(server, name, headers, preview={"variants": {"title": variant}})

    unknown = ask("nothing")
    assert not re.search("calm|bold|plain|secret", json.dumps(unknown), re.IGNORECASE)
    for variant in "calm", "bold", "plain", "secret":
        shown = variant == served if served else variant != "secret"
        assert ask(variant)["variants"] == {"title": variant} if shown else ask(variant) == unknown
        assert ask(variant, ADMIN)["variants"] == {"title": variant}
    assert decide(server, name, {}, preview={})["variants"] == {"title": served or "calm"}


def test_c19_a_draft_shows_only_its_control_without_a_token(server):
    draft = tables(name="c19-draft")
    server.http.put(
        "/v1/experiments/c19-draft",
        json={"definition": draft, "version": 0, "draft": True},
        headers=ADMIN,
    ).raise_for_status()
    refused = decide(server, "c19-draft", {}, preview={"variants": {"title": "bold"}})
    assert refused == decide(server, "c19-draft", {}, preview={"variants": {"title": "nothing"}})
    assert refused["field"] == "preview.token"


def country_file(path):
    """A MaxMind DB of one node: addresses below 128.0.0.0 are in Sweden, and the rest nowhere."""

    def encode(value):
        if isinstance(value, dict):
            return bytes([0xE0 | len(value)]) + b"".join(map(encode, sum(value.items(), ())))
        return bytes([0x40 | len(value)]) + value.encode() if isinstance(value, str) else value

    metadata = {
        "node_count": b"\xc1\x01", "record_size": b"\xa1\x18", "ip_version": b"\xa1\x04",
        "binary_format_major_version": b"\xa1\x02", "binary_format_minor_version": b"\xa0",
        "build_epoch": b"\x01\x02\x01", "database_type": "Test", "languages": b"\x00\x04",
        "description": {},
    }  # fmt: skip
    tree, data = (17).to_bytes(3) + (1).to_bytes(3), encode({"country": {"iso_code": "SE"}})
    path.write_bytes(tree + bytes(16) + data + b"\xab\xcd\xefMaxMind.com" + encode(metadata))
    return path


@pytest.mark.parametrize(
    ("proxy", "countries"), [("127.0.0.1", ["de", "se", None]), ("192.0.2.1", ["se"] * 3)]
)
def test_the_country_comes_from_a_trusted_proxy_or_else_from_the_file(
    database_url, tmp_path, proxy, countries
):
    options = ["--trusted-proxy", proxy, "--country-header", "CF-IPCountry"]
    options += ["--country-file", country_file(tmp_path / "countries.mmdb")]
    with Server(tmp_path, database_url, *options, command="serve") as server:
        name = server.apply(context={"country": "category"})
        sent = [{"cf-ipcountry": "DE"}, {"cf-ipcountry": "XX"}, {"x-forwarded-for": "2001:db8::1"}]
        assert [context_of(server, decide(server, name, h))[0] for h in sent] == countries
        assert context_of(server, decide(server, name, ADMIN, address="10.0.0.1")) == ["se"]
