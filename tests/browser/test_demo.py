import re

import pytest

from tests.servers import Process, eventually, free_port


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    port = free_port()
    with Process(tmp_path_factory.mktemp("demo"), "demo", "--port", port) as process:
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
