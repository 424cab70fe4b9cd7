"""The demo from end to end. `make test-oldest` runs it on the lowest versions that are allowed."""

import pytest

from tests.agents import CHROME
from tests.servers import ADMIN, Server, eventually


@pytest.mark.slow
def test_the_demo_learns_and_serves_its_pages_without_an_error(tmp_path):
    with Server(tmp_path, None, "--visitors", 100, command="demo") as demo:
        eventually(lambda: demo.report("demo")["trained"] >= 1500, 180)
        assert demo.decide("demo", key=True, explain=True, user_agent=CHROME)["rates"]
        for path in ("/demo/", "/pagebandit.js", "/dashboard/experiments/demo", "/openapi.json"):
            assert demo.http.get(path, headers=ADMIN).status_code == 200, path
    assert demo.popen.returncode == 0
    assert "Traceback" not in demo.log.read_text(), demo.log.read_text()[-5000:]
