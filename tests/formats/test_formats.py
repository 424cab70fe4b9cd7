"""What any release has stored opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import pytest

from tests.formats.make import buy, visitors
from tests.servers import Server, eventually, run, sql

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup"))


@pytest.mark.parametrize("samples", RELEASES, ids=lambda path: path.name)
def test_its_database_checkpoints_spool_and_file_carry_on(samples, database_url, tmp_path):
    restored = run("restore", samples / "backup", "--database-url", database_url)
    assert not restored.returncode, restored.stderr
    shutil.copy(samples / "spool.sqlite", tmp_path)
    with Server(tmp_path, database_url, samples / "experiment.toml", "--data-dir", ".") as server:
        assert "sample: nothing to change" in server.log.read_text()
        eventually(lambda: server.metric("pagebandit_spooled") == 0)
        again = server.decide_all("sample", visitors(0, 220)[::10])
        assert [d["visit"] for d in again] == json.loads((samples / "visits.json").read_text())
        server.decide_all("sample", visitors(220, 250))
        buy(server, visitors(220, 250))
        report = server.settled_report("sample")
    figures = [report[key] for key in ("visits", "trained", "conversions", "value")]
    assert figures == [250, 250, 50, 500]
    assert not sql(database_url, "select from history where change like 'damaged%'")
    assert "error" not in server.log.read_text()
