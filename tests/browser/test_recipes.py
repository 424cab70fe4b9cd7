"""Server-rendered pages: each recipe in examples/recipes, run as a real server and opened."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.agents import CHROME
from tests.browser.sites import aside, until
from tests.proxies import listening, program
from tests.servers import free_port, run, sql

ROOT = Path(__file__).parents[2]
RECIPES, CLIENT = ROOT / "examples/recipes", ROOT / "clients/javascript"
FRAMEWORKS = ROOT / "tests/frameworks"
CONTROL = "Spring sale"  # as the recipes have it
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("next", "edge")]
# A busy machine must not fail a test, so the time limit is long, except in the test of that limit.
PATIENT = {
    "timeout=0.5": 'timeout=float(os.environ["LIMIT"])',
    "'timeout' => 0.5": "'timeout' => (float) getenv('LIMIT')",
    "{ control": "{ timeout: 1000 * Number(process.env.LIMIT), control",
}


def copy(recipe, target, name):
    text = recipe.read_text().replace("spring-sale", name)
    for old, new in PATIENT.items():
        text = text.replace(old, new)
    target.write_text(text)


def install_client(folder):
    """As docs/guides/server-rendered.md says."""
    (folder / "package.json").write_text('{"private": true}')
    install = 'npm install --offline --no-audit "$(npm pack --silent "$0")"'
    program("npm")
    subprocess.run(["sh", "-c", install, CLIENT], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def name(server):
    """Everyone gets "New", and only a preview with its token can show "Secret"."""
    return aside(
        server.apply,
        {"title": {"old": "Old", "new": "New", "secret": "Secret", "same": {}}},
        context={"device": "category", "language": "category", "utm_source": "category"},
        groups={"learner": {"strategy": "fixed", "page": {"title": "new"}}},
        rules=[{"variant": {"title": "secret"}, "from": "2099-01-01"}],
    )


@pytest.fixture(scope="module")
def next_app(name, tmp_path_factory):
    """A production build, which also checks the client's types."""
    folder = tmp_path_factory.mktemp("next")
    shutil.copytree(FRAMEWORKS / "next-server", folder, dirs_exist_ok=True)
    copy(RECIPES / "page.tsx", folder / "app/page.tsx", name)
    copy(folder / "app/edge/route.ts", folder / "app/edge/route.ts", name)
    install_client(folder)
    packages = FRAMEWORKS / "node_modules", folder / "node_modules"
    # Next.js follows no link out of its project.
    linked = os.link if packages[0].stat().st_dev == folder.stat().st_dev else shutil.copy2
    (packages[1] / ".package-lock.json").unlink()
    shutil.copytree(*packages, symlinks=True, copy_function=linked, dirs_exist_ok=True)
    environment = os.environ | {"NEXT_TELEMETRY_DISABLED": "1"}
    built = subprocess.run(
        ["node_modules/.bin/next", "build"], cwd=folder, env=environment, capture_output=True
    )
    assert built.returncode == 0, (built.stdout + built.stderr).decode()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def key(server):
    return server.post("/v1/keys", {"name": "recipes"}, True)["key"]


@pytest.fixture(scope="module")
def start(request, server, key, name, tmp_path_factory):
    """Starts a recipe's server against a service, and gives its page's URL."""
    folder = tmp_path_factory.mktemp("recipes")
    for recipe in RECIPES.glob("*.*"):
        copy(recipe, folder / recipe.name, name)

    @contextmanager
    def started(kind, service=server.url, limit=30):
        port, cwd = free_port(), folder
        if kind == "flask":
            command = [sys.executable, "-m", "flask", "-A", "flask_app", "run", "-p", str(port)]
        elif kind == "php":
            command = [program("php"), "-S", f"127.0.0.1:{port}"]
        elif kind == "node":
            if not (folder / "node_modules").exists():
                install_client(folder)
            command = [program("node"), "node_server.mjs"]
        else:
            cwd = request.getfixturevalue("next_app")
            command = ["node_modules/.bin/next", "start", "-H", "127.0.0.1"]
        variables = {"PAGEBANDIT_URL": service, "PAGEBANDIT_KEY": key, "LIMIT": str(limit)}
        variables |= {"PATH": os.environ["PATH"], "PORT": str(port), "NEXT_TELEMETRY_DISABLED": "1"}
        with listening(command, port, cwd=cwd, env=variables):
            yield f"http://127.0.0.1:{port}/" + "edge" * (kind == "edge")

    return started


@pytest.fixture
def tab(chromium):
    context = chromium.new_context(locale="de-CH", user_agent=CHROME)
    yield context.new_page()
    context.close()


def displayed(server, name):
    """The context of each visit that has been displayed."""
    query = """select context::text from visit v join event e on e.visit = v.id
        where e.name = 'display' and v.experiment = (select id from experiment where name = $1)
        order by v.seen"""
    return [context for (context,) in aside(sql, server.database_url, query, name)]


def counted(server, name):
    return aside(server.settled_report, name, stages=(0,))


def title(tab, url):
    tab.goto(url)
    return tab.inner_text("h1")


@pytest.mark.parametrize("kind", ["flask", "php", "node", *SLOW])
def test_a_recipe_counts_a_displayed_page_once_and_honours_previews(server, name, start, tab, kind):
    before, visits = len(displayed(server, name)), counted(server, name)["visits"]
    with start(kind) as url:
        prefetch = {"user-agent": CHROME, "sec-purpose": "prefetch"}
        assert "<h1>New</h1>" in httpx.get(url, headers=prefetch, trust_env=False, timeout=60).text
        preview = "preview-link", name, url, "title=secret", "--database-url", server.database_url
        link = run(*preview).stdout.strip()
        assert title(tab, link) == "Secret"
        assert title(tab, f"{url}?pb_preview={name}&pb.title=old") == "Old"
        assert title(tab, f"{url}?pb_preview={name}&pb.title=same") == CONTROL
        assert title(tab, f"{url}?pb_preview={name}&pb.title=secret") == CONTROL
        assert title(tab, f"{url}?pb_preview=off&utm_source=mail") == "New"
        new = until(tab, lambda: displayed(server, name)[before:])
        assert new == ['["desktop","de","mail"]']
        visit = tab.get_attribute("[data-pagebandit-visit]", "data-pagebandit-visit")
        assert title(tab, url) == "New"
        assert tab.get_attribute("[data-pagebandit-visit]", "data-pagebandit-visit") == visit
    assert counted(server, name)["visits"] == visits + 1


@pytest.mark.parametrize("kind", ["flask", "php", "node", *SLOW])
def test_a_recipe_shows_the_control_page_when_the_service_hangs(start, kind):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        start(kind, f"http://127.0.0.1:{silent.getsockname()[1]}", limit=0.5) as url,
    ):
        assert f"<h1>{CONTROL}</h1>" in httpx.get(url, trust_env=False, timeout=20).text


@pytest.mark.parametrize("kind", ["node", SLOW[0]])
def test_the_client_credits_a_sale_by_cookie_but_not_in_a_preview(server, name, start, tab, kind):
    before, value = len(displayed(server, name)), counted(server, name)["value"]

    def has_preview():
        return any(cookie["name"] == "pb_preview" for cookie in tab.context.cookies())

    with start(kind) as url:
        tab.goto(url)
        until(tab, lambda: displayed(server, name)[before:])
        tab.goto(f"{url}?pb_preview={name}&pb.title=old")
        until(tab, has_preview)
        assert title(tab, url) == "Old"
        assert tab.request.post(url + "buy").ok
        assert counted(server, name)["value"] == value
        tab.goto(f"{url}?pb_preview=off")
        until(tab, lambda: not has_preview())
        assert tab.request.post(url + "buy").ok
    assert counted(server, name)["value"] == value + 20


@pytest.mark.slow
def test_a_page_that_next_prefetches_counts_only_once_it_is_opened(server, name, start, tab):
    assert len((RECIPES / "page.tsx").read_text().splitlines()) < 10
    before, errors = len(displayed(server, name)), []
    stored = "select from visit where experiment = (select id from experiment where name = $1)"
    decided = len(aside(sql, server.database_url, stored, name))
    tab.on("pageerror", lambda error: errors.append(error))
    with start("next") as url:
        tab.goto(url + "home")
        until(tab, lambda: len(aside(sql, server.database_url, stored, name)) > decided)
        tab.wait_for_load_state("networkidle")
        assert len(displayed(server, name)) == before
        tab.click("a")
        assert tab.inner_text("h1") == "New"
        assert len(until(tab, lambda: displayed(server, name)[before:])) == 1
    assert not errors


def in_node(server, key, name, cookie="", **options):
    """What the client decides for one request."""
    script = f"""
        import {{ decide }} from {json.dumps((CLIENT / "index.js").as_uri())};
        const [name, cookie, options] = JSON.parse(process.argv[1]);
        console.log(JSON.stringify(await decide(name, {{ headers: {{ cookie }} }}, options)));"""
    options |= {"control": {"title": CONTROL}, "url": server.url, "key": key, "timeout": 30_000}
    command = program("node"), "--input-type=module", "-e", script
    return json.loads(subprocess.check_output([*command, json.dumps([name, cookie, options])]))


def test_the_client_needs_consent_and_lets_no_cookie_pose_as_a_customer(server, key, name):
    refused = in_node(server, key, name, consent=False)
    assert (refused["values"], refused["cookies"], refused["html"]) == ({"title": CONTROL}, [], "")
    visit = server.decide(name, "customer-1", key=True)["visit"]
    assert in_node(server, key, name, visitor="customer-1")["visit"] == visit
    assert in_node(server, key, name, "pb_visitor=customer-1")["visit"] not in (visit, "uncounted")


def test_the_tag_sends_its_goals_to_the_visit_that_the_server_made(server, key, sites):
    name = sites.apply({"title": {"variants": {"new": "New"}}}, goals=[{"click": "h1"}])
    page = in_node(server, key, name)
    tab = sites.browser()
    tab.goto(sites.site.add("/", sites.tag(), f"<h1>New</h1>{page['html']}"))
    until(tab, lambda: tab.click("h1") or "conversion" in sites.events(name))
    assert set(sites.rows(name, "event", "encode(visit, 'hex')")) == {(page["visit"],)}
    assert sites.counts(name) == (1, 1)
