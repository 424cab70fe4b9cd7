"""The files in deploy/, each checked by its own tool where that is installed."""

import json
import re
import subprocess
import sys

import httpx

from tests.proxies import DEPLOY, listening, program
from tests.servers import ADMIN, Process, eventually, free_port

ALERTS = DEPLOY / "prometheus/alerts.yaml"


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_has_a_runbook_entry():
    runbook = (DEPLOY.parent / "docs/guides/runbook.md").read_text()
    tested = ALERTS.with_suffix(".test.yaml")
    for name in re.findall(r"alert: (\w+)", ALERTS.read_text()):
        assert f"## {name}\n" in runbook
        assert name in tested.read_text()
    check(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    check(program("promtool"), "test", "rules", tested)


def test_caddy_accepts_its_file(tmp_path):
    variables = {"DOMAIN": "bandit.example.com", "HOME": str(tmp_path)}
    check(program("caddy"), "validate", "--config", DEPLOY / "Caddyfile", env=variables)


def test_systemd_accepts_the_units(tmp_path):
    for unit in DEPLOY.glob("systemd/*.service"):
        installed = unit.read_text().replace("/opt/pagebandit/bin/pagebandit", "/bin/true")
        (tmp_path / unit.name).write_text(installed)
        assert unit.name not in check(program("systemd-analyze"), "verify", tmp_path / unit.name)


def test_the_service_imports_nothing_that_its_image_leaves_out():
    code = "import sys, pagebandit.service.app as a; a.declared_routes(); print(*sys.modules)"
    loaded = check(sys.executable, "-c", code).split()
    assert not {"tensorflow", "sklearn", "scipy", "duckdb"} & set(loaded)


def test_prometheus_scrapes_the_demo_and_every_dashboard_query_has_data(tmp_path):
    prometheus, port, own = program("prometheus"), free_port(), free_port()
    token = ADMIN["authorization"].split()[1]
    scrape = {
        "job_name": "pagebandit",
        "scrape_interval": "1s",
        "authorization": {"credentials": token},
    }
    scrape["static_configs"] = [{"targets": [f"127.0.0.1:{port}"]}]
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [scrape]}))
    options = f"--config.file={tmp_path}/config", f"--web.listen-address=127.0.0.1:{own}"
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    with (
        Process(tmp_path, "demo", "--port", port, "--visitors", 50),
        listening([prometheus, *options, f"--storage.tsdb.path={tmp_path}/data"], own),
        httpx.Client(trust_env=False) as http,
    ):

        def has_data(query):
            query = query.replace("$experiment", ".+").replace("$__rate_interval", "1m")
            answer = http.get(f"http://127.0.0.1:{own}/api/v1/query", params={"query": query})
            assert answer.status_code in (200, 503), answer.text
            return answer.is_success and answer.json()["data"]["result"]

        eventually(lambda: has_data("pagebandit_database_up"))
        http.get(f"http://127.0.0.1:{port}/nothing")
        for query in queries:
            eventually(lambda query=query: has_data(query))
