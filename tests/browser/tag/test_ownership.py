"""The page belongs to its owner: its nodes, its own changes, its routes and its other tests."""

import string

import pytest

from tests.browser.sites import PAGE, shown, titles, until, variant

FRAME = "await new Promise(requestAnimationFrame)"


@pytest.mark.parametrize("old", [False, True])
def test_the_tag_adds_two_globals_and_wraps_neither_fetch_nor_history(sites, old):
    name = sites.apply()
    state = "[fetch, XMLHttpRequest.prototype.send, history.pushState, ...Object.keys(window)]"
    # A page's own top-level names, as a minifier picks them, must not clash with any of ours.
    names = f"<script>let {', '.join(string.ascii_letters)}</script>"
    head = sites.old_tag(name) if old else sites.tag()
    page = sites.open(head=f"<script>const before = {state}</script>{head}{names}")
    added = page.evaluate(f"{state}.filter((one) => !before.includes(one))")
    assert [key for key in added if not key.startswith("__p")] == ["pagebandit", "dataLayer"]


def test_b13_words_change_and_icons_and_all_other_nodes_stay(sites):
    buttons = {
        "<svg><title>Arrow</title></svg> <span>Sign up</span>": "Start free",
        "<i>→</i>Sign up": "→Start free",
        '<span class="material-icons">arrow_forward</span> Sign up': "arrow_forward Start free",
        "<span hidden>Adding to the cart</span><span>Add</span>": "Start free",
        "Sign <b>up</b><br>now": "Start free",
        "": "Start free",
    }
    sites.apply(variant("button", "Start free"))
    keep = """<script>window.nodes = [...document.querySelectorAll("button, button *")]
        .flatMap((element) => [...element.childNodes])</script>"""
    page = sites.open("".join(f"<button>{html}</button>" for html in buttons) + keep)
    assert [text.strip() for text in page.locator("button").all_inner_texts()] == [
        *buttons.values()
    ]
    assert page.evaluate("nodes.every((node) => node.isConnected)")
    assert page.text_content("[hidden]") == "Adding to the cart"
    assert page.text_content("svg") == "Arrow"


@pytest.mark.parametrize("value", ["Start free", {"html": "Start <b>free</b>"}])
def test_b14_what_the_page_writes_stands_and_its_original_is_replaced_again(sites, value):
    sites.apply(variant("#cta", value))
    page = sites.open('<button id="cta">Sign up</button>')
    for change, expected in [
        ("cta.lastChild.data = 'Adding'", "Adding"),
        ("cta.textContent = 'Sign up'", "Start free"),
        ("cta.textContent = 'Added to cart'", "Added to cart"),
        ("cta.outerHTML = '<button id=cta>Sold out</button>'", "Sold out"),
        ("cta.outerHTML = '<button id=cta>Sign up</button>'", "Start free"),
        ("cta.innerHTML = `<font>[de] ${cta.textContent}</font>`", "[de] Start free"),
        ("cta.innerHTML = '<svg></svg>'", ""),
    ]:
        page.evaluate(change)
        assert page.inner_text("#cta") == expected, change


def test_a_variant_waits_for_its_element_to_be_parsed_and_for_text_that_comes_later(sites):
    sites.apply(variant("h1", "Variant"))
    page = sites.open()
    # The stored page is there before the parser has finished the element.
    parts = "<h1>Orig<script>1</script><script src=/slow.js></script>inal</h1>"
    sites.site.pages["/slow.js"] = "1", {"content-type": "text/javascript"}
    page.goto(sites.site.add("/", sites.tag(), f"{parts}<h1 id=late></h1>"))
    shown(page)
    page.evaluate("late.textContent = 'Loaded'")
    assert page.locator("h1").all_inner_texts() == ["Variant", "Variant"]


def test_b3_a_single_page_app_keeps_its_page_and_its_one_visit(sites):
    name = sites.apply(variant("h1", {"text": "Variant", "color": "red"}), paths=["/a"])
    page = sites.open(path="/a")
    page.evaluate(f"""async () => {{
        for (let i = 0; i < 20; i++) {{
            document.querySelector("h1").outerHTML = "<h1>Original</h1>";
            {FRAME};
        }}
    }}""")
    assert "Original" not in titles(page)
    # A script that undoes every change at once must not lock the tab.
    page.evaluate("""() => {
        const title = document.querySelector("h1");
        const undo = () => title.textContent == "Original" || (title.textContent = "Original");
        window.rival = new MutationObserver(undo);
        rival.observe(title, {childList: true, characterData: true, subtree: true});
        undo();
    }""")
    page.evaluate("new Promise(done => setTimeout(done, 250)).then(() => rival.disconnect())")
    until(page, lambda: page.inner_text("h1") == "Variant")
    page.evaluate("""onpopstate = () => document.querySelector("h1").textContent = "Original";
        history.pushState(0, "", "/b"); document.querySelector("h1").textContent = "Page B" """)
    assert (titles(page)[-1], page.get_attribute("h1", "style")) == ("Page B", "")
    page.go_back()
    until(page, lambda: page.inner_text("h1") == "Variant")
    page.evaluate("history.pushState(0, '', '/same-content')")
    until(page, lambda: page.inner_text("h1") == "Original")
    assert sites.counts(name) == (1, 0)
    assert len(sites.rows(name, "visit", "id")) == 1


def test_b17_a_lazy_route_neither_gives_the_variant_away_nor_flashes_the_original(sites):
    sites.apply(paths=["/"])
    page = sites.browser()
    page.goto(sites.site.add("/about", sites.tag(), PAGE.replace("Original", "About")))
    until(page, lambda: titles(page)[-1] == "About")
    go = """async ([path, title]) => {
        history.pushState(0, "", path);
        await new Promise((done) => setTimeout(done, 300));
        const waiting = document.querySelector("h1").textContent;
        document.querySelector("h1").outerHTML = `<h1>${title}</h1>`;
        return waiting;
    }"""
    for _ in range(2):
        assert page.evaluate(go, ["/", "Original"]) == "About"
        until(page, lambda: titles(page)[-1] == "Variant")
        assert page.evaluate(go, ["/about", "About"]) == "Variant"
    assert [t for t in titles(page) if t] == ["About", "Variant", "About", "Variant", "About"]


def test_b18_a_goal_s_page_is_left_alone_and_is_no_visit(sites):
    name, page = sites.apply(goals=[{"url": "/thanks"}]), sites.browser()
    page.goto(sites.site.add("/thanks", sites.tag(), PAGE.replace("Original", "Thank you")))
    until(page, lambda: titles(page)[-1] == "Thank you")
    assert not sites.rows(name, "visit", "id")
    page.goto(sites.site.add("/", sites.tag()))
    shown(page)
    page.click("#buy")
    until(page, lambda: "conversion" in sites.events(name))
    assert titles(page)[-1] == "Thank you"
    assert sites.counts(name) == (1, 1)


def test_b26_a_variant_that_cannot_be_applied_is_not_counted_and_is_reported(sites):
    sections = {"first": variant("#rest", "Half")["f"]} | variant("h1", {"html": "<b>Bold</b>"})
    name, page = sites.apply(sections), sites.browser()
    policy = {"content-security-policy": "require-trusted-types-for 'script'"}
    page.goto(sites.site.add("/", sites.tag(), headers=policy))
    until(page, lambda: sites.faults(name) == {("variant", "f=new")})
    assert page.inner_text("body").split() == ["Original", "Untested", "Buy"]
    assert sites.counts(name) == (0, 0)


def test_no_variant_can_fill_a_script_element(sites):
    name, page = sites.apply(variant("#code", "window.ran = 1")), sites.browser()
    page.goto(sites.site.add("/", sites.tag(), '<script id="code"></script>'))
    until(page, lambda: sites.faults(name))
    assert page.evaluate("window.ran") is None


def test_b26_a_script_error_is_counted_for_its_variant_once_and_without_its_text(sites):
    name, page, sent = sites.apply(), sites.open(), []
    page.on("request", lambda request: sent.append(request.post_data))
    page.evaluate("for (const _ of [1, 2]) reportError(Error('secret'))")
    until(page, lambda: ("threw", 1) in sites.rows(name, "sighting", "kind, count"))
    assert ("shown", 1) in sites.rows(name, "sighting", "kind, count")
    assert "secret" not in str(sent)
    sites.errors.clear()


@pytest.mark.parametrize(("selector", "old"), [("h1", False), ("body > h1", False), ("h1", True)])
def test_b27_no_visitor_is_in_two_experiments_on_one_element(sites, selector, old):
    first, second = sites.apply(variant("h1", {})), sites.apply(variant(selector, "Second"))
    head = sites.old_tag(first) + sites.old_tag(second) if old else None
    entered = []
    for _ in range(3):
        page = sites.open(head=head)
        entered.append(shown(page)["experiment"])
        page.reload()
        assert shown(page)["experiment"] == entered[-1]
        assert titles(page)[-1] == {first: "Original", second: "Second"}[entered[-1]]
        assert page.evaluate("dataLayer.length") == 1
        page.close()
    for name in (first, second):
        assert len(sites.events(name)) == entered.count(name)
    if selector != "h1":
        winner, loser = (first, second) if entered[0] == first else (second, first)
        until(sites.browser(), lambda: ("overlap", winner) in sites.faults(loser))


def test_an_experiment_on_a_shipped_element_starts_from_the_shipped_page(sites):
    shipped = sites.apply(variant("h1", {"text": "Shipped", "color": "red"}))
    sites.server.operate(shipped, "ship", variants={"f": "new"})
    sites.apply(variant("h1", "Bolder"))
    page = sites.open()
    assert (titles(page)[-1], page.get_attribute("h1", "style")) == (
        "Bolder",
        "color: red !important;",
    )
