import json

from tests.agents import CHROME
from tests.servers import ADMIN, eventually, run
from tests.team import new_site, person

TITLE = {"title": {"selector": "h1", "variants": {"none": {}, "bold": "Secret offer"}}}


def ask(server, tag, headers=None, **body):
    headers = {"user-agent": CHROME} | (headers or {})
    return server.http.post("/v1/decide", json={"tag": tag, **body}, headers=headers)


def test_c19_a_draft_is_absent_from_the_tag_but_for_a_preview_with_its_token(server):
    site = new_site(server)
    name, definition = f"{site}-draft", {"site": site, "features": TITLE}
    saved = {"definition": definition | {"name": name}, "version": 0, "draft": True}
    assert server.http.put(f"/v1/experiments/{name}", json=saved, headers=ADMIN).is_success
    server.wait_for_workers()
    for tag in (f"site={site}", f"experiment={name}"):
        assert '"h1"' not in server.http.get(f"/pagebandit.js?{tag}").text
        assert ask(server, tag).json() == {"pages": []}
        assert "Secret" not in ask(server, tag, preview=f"pb_preview={name}&pb.title=bold").text
    link = run(
        "preview-link", name, "https://a.test/", "title=bold", "--database-url", server.database_url
    )
    (found,) = ask(server, f"site={site}", preview=link.stdout.strip().partition("?")[2]).json()[
        "pages"
    ]
    assert found["page"]["decision"]["values"] == {"title": "Secret offer"}


def test_one_experiment_s_refusal_costs_the_others_nothing(server):
    site = new_site(server)
    server.apply(sections=TITLE, site=site, context={"cart": "number"})
    other = server.apply({"button": ["a"]}, f"{site}-other", site=site)
    answer = ask(server, f"site={site}", context={"cart": "many"}).json()
    assert [found["plan"]["name"] for found in answer["pages"]] == [other]
    assert "cart" in answer["error"]


def test_setup_and_the_doctor_name_an_old_tag_and_a_refused_origin(server):
    site = new_site(server)
    name = server.apply(sections=TITLE, site=site, origins=["https://a.test"])
    for origin in ("https://a.test", "https://b.test"):
        ask(server, f"experiment={name}", {"origin": origin})
    viewer = person(server, site, "viewer")
    setup = f"/dashboard/experiments/{name}/setup"
    eventually(
        lambda: all(text in viewer.get(setup).text for text in ("old tag", "https://b.test"))
    )
    options = "--database-url", server.database_url, "--public-url", server.url, "--json"
    checks = json.loads(run("doctor", "--experiment", name, *options, no_proxy="*").stdout)
    assert {c["check"] for c in checks if not c["ok"]} == {
        f"old tag in {name}",
        f"origin in {name}",
    }


def test_made_up_names_and_origins_cannot_fill_the_report(server):
    name = server.apply(sections=TITLE, origins=["https://a.test"], site=new_site(server))
    for number in range(60):
        ask(server, f"experiment={name}", {"origin": f"https://{number}.test"})
        for fact in ("failed", "overlap", "reached"):
            seen = {"fact": fact, "subject": f"x{number}", "variants": {f"x{number}": "y"}}
            server.post(f"/v1/experiments/{name}/observe", seen)
    eventually(lambda: sum(fault["count"] for fault in server.report(name)["faults"]) == 60)
    faults = server.report(name)["faults"]
    assert {fault["kind"] for fault in faults} == {"origin"}
    assert len(faults) <= 2 * 10 + 1  # ten for each worker, and one for the rest


def test_b27_saving_a_second_experiment_on_an_element_names_the_first(server, tmp_path):
    site = new_site(server)
    first, file = server.apply(sections=TITLE, site=site), tmp_path / "second.toml"
    file.write_text(
        f'name = "{site}-second"\nsite = "{site}"\n'
        '[features.headline]\nselector = "h1"\nvariants = { a = "A" }'
    )
    said = run("apply", file, "--database-url", server.database_url).stdout
    assert f"{first} also changes h1" in said
