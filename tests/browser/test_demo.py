import re

import pytest
from playwright.sync_api import expect

from tests.servers import Process, eventually, free_port

SERVED = {"visit": "0" * 32, "group": "learner", "variants": {}, "values": {"title": "A variant"}}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    port = free_port()
    with Process(
        tmp_path_factory.mktemp("demo"), "demo", "--port", port, PAGEBANDIT_ADMIN_TOKEN=""
    ) as process:
        eventually(lambda: "Ctrl-C" in process.log.read_text())
        yield process, f"http://127.0.0.1:{port}"
    assert process.popen.returncode == 0
    assert "Traceback" not in process.log.read_text()


def test_the_landing_page_really_asks_the_service_and_converts(demo, chromium):
    with chromium.new_context() as context:
        page = context.new_page()
        with page.expect_response("**/decide") as answer:
            page.goto(f"{demo[1]}/demo/")
        page.get_by_role("heading", name=answer.value.json()["values"]["title"]).wait_for()
        page.click("#button")
        page.get_by_text("Your conversion was counted.").wait_for()


def test_the_learner_pulls_ahead_of_the_holdout(demo):
    def ahead():
        lines = re.findall(
            r"learner ([\d.]+)% of ([\d,]+), holdout ([\d.]+)%", demo[0].log.read_text()
        )
        return any(
            int(n.replace(",", "")) > 3000 and float(a) > 1.2 * float(b) for a, n, b in lines
        )

    eventually(ahead, 180)


@pytest.mark.parametrize(
    "fail", [lambda route: route.abort(), lambda route: None], ids=["fails", "hangs"]
)
def test_d12_when_a_call_fails_the_page_is_the_original_as_it_says(demo, chromium, fail):
    with chromium.new_context() as context:
        page = context.new_page()
        page.route("**/decide", lambda route: route.fulfill(json=SERVED))
        page.goto(f"{demo[1]}/demo/")
        page.get_by_role("heading", name="A variant").wait_for()
        page.route("**/decide", fail)
        page.get_by_role("button", name="New visitor").click()
        page.get_by_text("This is the original page").wait_for()
        expect(page.locator("h1")).to_have_text("Plan your week in one calm place")
        page.click("#button")
        page.get_by_text("neither is your click").wait_for()


def test_d12_the_printed_token_signs_in_and_a_pause_shows_on_the_landing_page(demo, chromium):
    (token,) = re.findall(r"admin token: +(\S+)", demo[0].log.read_text())
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{demo[1]}/dashboard/experiments/demo/history")
        expect(page.get_by_text("printed its admin token in the terminal")).to_be_visible()
        page.get_by_label("Admin token").fill(token)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("dialog").get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Resume").wait_for()
        page.goto(f"{demo[1]}/demo/")
        page.get_by_text("it is paused").wait_for()
        page.click("#button")
        page.get_by_text("neither is your click").wait_for()
