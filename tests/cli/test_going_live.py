import json

import pytest

from pagebandit.service.snippet.markup import tag
from tests.browser.sites import Site
from tests.servers import apply, free_port, run


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()


def doctor(database_url, service, *arguments):
    options = ["--database-url", database_url, "--public-url", service, "--json"]
    done = run("doctor", *arguments, *options, no_proxy="*")
    faults = {check["check"]: check["fix"] for check in json.loads(done.stdout) if not check["ok"]}
    assert done.returncode == bool(faults)
    return faults


def test_init_s_file_and_tag_make_a_page_that_the_doctor_passes(server, site, tmp_path):
    made = json.loads(
        run("init", "first", "--public-url", server.url, "--json", cwd=tmp_path).stdout
    )
    assert "exists already" in run("init", "first", cwd=tmp_path).stderr
    assert not run("apply", tmp_path / made["file"], "--database-url", server.database_url).stderr
    page = site.add("/", made["tag"], '<h1>Title</h1><a class="big cta">Buy</a>')
    assert doctor(server.database_url, server.url, page, "--experiment", "first") == {}


def test_the_doctor_says_how_to_fix_each_fault_of_a_page(server, site):
    sections = {"title": {"selector": "main > h1", "variants": {"a": "A"}}}
    name = server.apply(sections=sections, site="doctor", origins=["https://example.com"])
    policy = {"content-security-policy": "default-src 'self'"}
    faults = doctor(
        server.database_url, server.url, site.add("/", headers=policy), "--experiment", name
    )
    assert faults.keys() == {"tag", "origin", "feature title"}
    assert tag(server.url, "doctor") in faults["tag"]
    assert site.url in faults["origin"]
    page = site.add("/late", body=tag(server.url, "doctor"), headers=policy)
    faults = doctor(server.database_url, server.url, page)
    assert "<head>" in faults["tag"]
    assert server.url in faults["security policy"]


def test_the_doctor_finds_what_is_not_running(database_url):
    nowhere = f"127.0.0.1:{free_port()}"
    apply(database_url)
    assert doctor(database_url, f"http://{nowhere}").keys() == {"trainer", "public URL"}
    assert "database" in doctor(f"postgresql://{nowhere}/x", f"http://{nowhere}")


def test_keys_are_made_listed_and_revoked(database_url):
    def keys(*arguments):
        return run("keys", *arguments, "--database-url", database_url).stdout

    options = ["--kind", "postback", "--parameter", "visit=s1", "--public-url", "https://t.test/"]
    key, _, url = keys("create", "network", *options).splitlines()
    assert url.startswith(f"https://t.test/v1/postback?key={key}&s1={{subid}}&value=")
    keys("revoke", 1)
    listed = keys("list")
    assert "revoked" in listed
    assert key not in listed
