"""The main cases in Firefox, WebKit and Chromium, through WebDriver.

Playwright cannot drive the first two as Debian ships them, and turns off the back/forward cache and
prerendering in the third.
"""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from selenium import webdriver

from pagebandit.service.snippet.markup import built, policy_hash
from tests.browser.sites import FRAMES, PAGE, Sites, variant
from tests.proxies import listening, program
from tests.servers import eventually, free_port

pytestmark = pytest.mark.slow
NOTES = f"<script>{FRAMES}; onpageshow = (event) => (window.restored = event.persisted)</script>"
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
everywhere = pytest.mark.parametrize("browser", ["firefox", "webkit", "chromium"], indirect=True)


def firefox(folder, stack):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    for argument in ("-headless", "-profile", str(folder)):
        options.add_argument(argument)
    options.set_preference("network.proxy.type", 0)
    options.accept_insecure_certs, options.page_load_strategy = False, "eager"
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def webkit(folder, stack):
    reading, writing = os.pipe()
    command = [program("Xvfb"), "-displayfd", str(writing), "-nolisten", "tcp"]
    screen = stack.enter_context(subprocess.Popen(command, pass_fds=[writing]))
    stack.callback(screen.terminate)
    variables = {"DISPLAY": f":{int(os.read(reading, 16))}", "HOME": str(folder), "no_proxy": "*"}
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser")))
    options.add_argument("--automation")
    options.page_load_strategy = "none"  # its driver never ends an "eager" wait
    service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=os.environ | variables)
    return webdriver.WebKitGTK(options, service)


def chromium(folder, stack):
    options = webdriver.ChromeOptions()
    options.binary_location, options.page_load_strategy = program("chromium"), "eager"
    for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={folder}"] + ["--no-sandbox"] * (
        not os.geteuid()
    ):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    start = {"firefox": firefox, "webkit": webkit, "chromium": chromium}[request.param]
    with ExitStack() as stack:
        yield stack.enter_context(start(tmp_path_factory.mktemp("profile"), stack))


@pytest.fixture
def sites(server):
    """Each has a port of its own, so a browser's storage starts empty."""
    with Sites(server, None) as running:
        yield running


def value(browser, expression):
    return browser.execute_script(f"return {expression}")


def visit(browser, url):
    browser.execute_script("window.left = true")
    browser.get(url)
    eventually(lambda: value(browser, "!window.left && document.readyState != 'loading'"), 30)


def painted(browser, last):
    """The titles that could be read, in turn, once this is the last."""
    eventually(lambda: value(browser, "window.frames_seen?.at(-1)?.[0]") == last, 30)
    return list(dict.fromkeys(title for title, _ in value(browser, "frames_seen") if title))


def click(browser, selector):
    browser.find_element("css selector", selector).click()


@everywhere
def test_a_variant_shows_under_a_strict_policy_and_its_goals_count_once(sites, browser):
    goals = [
        {"submit": "form", "event": "lead"},
        {"click": "#buy"},
        {"url": "/Thanks", "event": "end"},
    ]
    sections = variant("h1", "Variant") | {"g": variant("button", "Start free")["f"]}
    name, service = sites.apply(sections, goals=goals), sites.server.url
    code = f"{FRAMES}; onsubmit = (event) => {{ event.preventDefault(); fetch('/thanks') }}"
    allowed = f"{policy_hash(built('loader'))} {policy_hash(code)} {service}"
    policy = {"content-security-policy": f"script-src {allowed}; connect-src 'self' {service}"}
    body = f'{PAGE}<form><input name="mail"><button><i>→</i>Sign up</button></form>'
    sites.site.add("/thanks", sites.tag())
    for _ in ("new", "returning"):
        visit(browser, sites.site.add("/", f"{sites.tag()}<script>{code}</script>", body, policy))
        assert painted(browser, "Variant") == ["Variant"]
        eventually(lambda: value(browser, "window.dataLayer"))
    assert value(browser, "[violations, document.forms[0].textContent]") == [[], "→Start free"]
    click(browser, "button")
    eventually(lambda: "lead" in sites.events(name))
    click(browser, "#buy")
    eventually(lambda: sites.events(name) == ["conversion", "display", "end", "lead"])
    assert sites.counts(name) == (1, 1)


@everywhere
def test_b12_a_hanging_service_holds_up_neither_the_page_nor_its_load_event(sites, browser):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        head = sites.tag(timeout=1000, service=f"http://127.0.0.1:{silent.getsockname()[1]}")
        visit(browser, sites.site.add("/", head + NOTES))
        assert painted(browser, "Original") == ["Original"]
        eventually(lambda: value(browser, "document.readyState") == "complete", 10)


@everywhere
def test_b3_b17_a_route_change_takes_the_variant_off_and_puts_it_back(sites, browser):
    sites.apply(paths=["/"])
    visit(browser, sites.site.add("/", sites.tag() + NOTES))
    painted(browser, "Variant")
    for path, written, seen in [("/b", "Page B", "Page B"), ("/", "Original", "Variant")]:
        title = "document.querySelector('h1').textContent"
        browser.execute_script(f"history.pushState(0, '', '{path}'); {title} = '{written}'")
        assert painted(browser, seen) == ["Variant", "Page B"]


# Under WebDriver, Firefox keeps no page in that cache, with or without the tag.
@pytest.mark.parametrize("browser", ["webkit", "chromium"], indirect=True)
def test_b23_a_page_from_the_back_forward_cache_sends_nothing_after_withdrawal(sites, browser):
    name = sites.apply(paths=["/"], goals=[{"click": "#rest"}])
    head = sites.tag('data-consent="required"') + NOTES
    sites.site.add("/thanks", head)
    visit(browser, sites.site.add("/", head))
    browser.execute_script("pagebandit.consent(true)")
    eventually(lambda: sites.events(name))
    click(browser, "#buy")
    eventually(
        lambda: value(browser, "location.pathname == '/thanks' && window.pagebandit?.runs?.size")
    )
    browser.execute_script("pagebandit.consent(false); history.back()")
    eventually(lambda: value(browser, "location.pathname") == "/")
    eventually(lambda: value(browser, "window.restored"), 10)
    click(browser, "#rest")
    browser.execute_async_script("setTimeout(arguments[0], 500)")
    assert (value(browser, "localStorage.length"), sites.counts(name)) == (0, (1, 0))


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_b19_a_prerendered_page_counts_only_once_it_is_opened(sites, browser):
    name = sites.apply(paths=["/"], goals=[{"url": "/thanks"}])
    other = sites.apply(variant("h1", "Thanks"), paths=["/thanks"])
    tells = "<script>setTimeout(() => fetch('/ran?' + document.prerendering), 500)</script>"
    sites.site.add("/thanks", sites.tag() + NOTES + tells)
    visit(browser, sites.site.add("/", sites.tag()))
    eventually(lambda: sites.events(name))
    browser.execute_script("""document.head.append(Object.assign(document.createElement("script"),
        {type: "speculationrules", text: '{"prerender": [{"urls": ["/thanks"]}]}'}))""")
    eventually(lambda: "/ran?true" in sites.site.asked)
    assert (sites.counts(name), sites.rows(other, "visit", "id")) == ((1, 0), [])
    click(browser, "#buy")
    eventually(lambda: "conversion" in sites.events(name) and sites.events(other))
    assert painted(browser, "Thanks") == ["Thanks"]
    assert value(browser, "performance.getEntriesByType('navigation')[0].activationStart") > 0


def test_over_https_through_caddy_with_its_certificate_in_one_profile(sites, tmp_path):
    name, ports = sites.apply(goals=[{"click": "#rest"}]), (free_port(), free_port())
    service, site = (f"https://localhost:{port}" for port in ports)
    shipped = (Path(__file__).parents[2] / "deploy/Caddyfile").read_text()
    local = "admin off\ndefault_bind 127.0.0.1\nskip_install_trust\nauto_https disable_redirects\n"
    upstream = sites.site.url.replace("localhost", "127.0.0.1")
    file, profile = tmp_path / "Caddyfile", tmp_path / "profile"
    file.write_text(
        shipped.replace("{\n", "{\n" + local, 1) + f"{site} {{\nreverse_proxy {upstream}\n}}\n"
    )
    variables = {
        "DOMAIN": service,
        "UPSTREAMS": f"127.0.0.1:{sites.server.port}",
        "HOME": str(tmp_path),
    }
    sites.site.add("/", sites.tag(service=service) + NOTES)
    with listening([program("caddy"), "run", "--config", file], ports[1], env=variables):
        eventually(lambda: [*tmp_path.glob(".local/**/localhost.crt")])
        (root,) = tmp_path.glob(".local/**/root.crt")
        profile.mkdir()
        trust = ["-A", "-d", f"sql:{profile}", "-n", "test", "-t", "C,,", "-i", root]
        subprocess.run([program("certutil"), *trust], check=True, stdin=subprocess.DEVNULL)
        with firefox(profile, None) as browser:
            visit(browser, site)
            assert painted(browser, "Variant") == ["Variant"]
            eventually(lambda: sites.events(name))
            click(browser, "#rest")
            eventually(lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)
