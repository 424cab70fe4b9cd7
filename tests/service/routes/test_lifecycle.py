"""Drafts, start dates, notes and deletion."""

import re
import time
from datetime import UTC, datetime

import httpx
import msgspec
import pytest

from pagebandit.cli.connect import use
from pagebandit.store.experiments import deletion
from pagebandit.store.traffic.spool import Spool
from tests.servers import ADMIN, eventually, run, sql

FILE = """name = "{name}"
delay = "1s"
holdout = 0
notes = "We think that urgency sells."
[features.title.variants]
calm = "Plan your week"
unreleased = "Half price on Friday"
"""


def put(server, name, more="", **call):
    body = {"definition": more + FILE.format(name=name), **call}
    return server.http.put(f"/v1/experiments/{name}", json=body, headers=ADMIN)


def post(server, name, operation, /, **body):
    return server.http.post(f"/v1/experiments/{name}/{operation}", json=body, headers=ADMIN)


def state(server, name):
    return server.get(f"/v1/experiments/{name}")["state"]


def number(server, name):
    return sql(server.database_url, "select id from experiment where name = $1", name)[0][0]


def rows_by_table(server, id):
    columns = """select table_name from information_schema.columns
        where table_schema = 'public' and column_name = 'experiment'"""
    counts = {
        table: sql(server.database_url, f'select count(*) from "{table}" where experiment = {id}')
        for (table,) in sql(server.database_url, columns)
    }
    return {table: rows[0][0] for table, rows in counts.items() if rows[0][0]}


def copied_to_the_spool(server):
    copies = Spool(server.log.parent / ".pagebandit").kept("experiment ")
    return {msgspec.msgpack.decode(copy)["entry"]["id"] for copy in copies}


def test_a_draft_counts_nothing_until_it_is_started(server, tmp_path):
    (file := tmp_path / "draft.toml").write_text(FILE.format(name="a-draft"))
    assert "draft" in run("apply", file, "--draft", "--database-url", server.database_url).stdout
    for decision in server.decide_all("a-draft", [{"visitor": n} for n in range(20)]):
        assert (decision["visit"], decision["variants"]) == ("uncounted", {"title": "calm"})
    assert put(server, "a-draft", 'goal = "signup"\n', version=1).is_success
    for operation, body in {"pause": {}, "resume": {}, "ship": {"variants": {}}}.items():
        assert post(server, "a-draft", operation, **body).status_code == 409
    post(server, "a-draft", "archive")
    post(server, "a-draft", "resume")
    assert (state(server, "a-draft"), server.report("a-draft")["visits"]) == ("draft", 0)

    assert post(server, "a-draft", "start").json() == {"change": "started"}
    server.wait_for_workers()
    assert server.decide("a-draft", 1)["visit"] != "uncounted"
    assert post(server, "a-draft", "start").status_code == 409


def test_an_edit_that_is_meant_as_a_draft_never_reaches_a_running_experiment(server):
    put(server, "is-live")
    assert put(server, "is-live", version=1, draft=True).json()["changes"] == []
    assert put(server, "is-live", 'goal = "signup"\n', version=1, draft=True).status_code == 409
    post(server, "is-live", "clone", name="its-copy", draft=True)
    assert (state(server, "is-live"), state(server, "its-copy")) == ("running", "draft")


def test_an_experiment_begins_by_itself_at_its_start_time(server):
    put(server, "next-century", "starts = 2099-01-01\n", draft=True)
    assert "2099-01-01" in post(server, "next-century", "start").json()["change"]
    assert state(server, "next-century") == "scheduled"
    assert server.decide("next-century")["visit"] == "uncounted"
    begins = time.time() + 2
    put(server, "soon", f'starts = "{datetime.fromtimestamp(begins, UTC).isoformat()}"\n')
    eventually(lambda: server.decide("soon")["visit"] != "uncounted")
    assert time.time() >= begins
    backwards = put(server, "backwards", "starts = 2099-01-02\nends = 2099-01-01\n")
    assert (backwards.status_code, backwards.json()["field"]) == (400, "starts")


@pytest.mark.parametrize("waits", ["as-a-draft", "for-its-date"])
def test_an_exploration_schedule_is_not_used_up_while_the_experiment_waits(server, waits):
    more = 'exploration = { over = "10d" }\n' + "starts = 2099-01-01\n" * (waits == "for-its-date")
    put(server, waits, more, draft=True)
    earliest = datetime(2099, 1, 1, tzinfo=UTC).timestamp() if "starts" in more else time.time()
    post(server, waits, "start")
    began = "select max((body->>'scheduled')::float) from definition where experiment = $1"
    assert sql(server.database_url, began, number(server, waits))[0][0] >= earliest


def test_deleting_asks_first_removes_every_row_and_leaves_nothing_to_the_same_name(server):
    name, other = "doomed", server.apply()
    put(server, name)
    visitors = [{"visitor": f"doomed {n}"} for n in range(30)]
    old, _ = server.decide_all(name, visitors), server.decide_all(other, visitors)
    server.convert_all(name, [{"visit": decision["visit"]} for decision in old[:4]])
    server.settled_report(name)
    heir, id = server.apply(start_from=[name]), number(server, name)
    assert {"visit", "assignment", "event", "tally", "history"} <= set(rows_by_table(server, id))
    eventually(lambda: id in copied_to_the_spool(server))

    unanswered = run("delete", name, "--database-url", server.database_url)
    assert unanswered.returncode
    assert "30 visits, 4 events" in unanswered.stderr
    assert post(server, name, "delete").status_code == 400
    assert "30 visits" in post(server, name, "delete", dry_run=True).json()["change"]
    assert server.report(name)["visits"] == 30

    assert post(server, name, "delete", confirm=name).is_success
    assert rows_by_table(server, id) == {}
    assert server.http.post(f"/v1/experiments/{name}/decide").status_code == 404
    assert name not in [row["name"] for row in server.get("/v1/overview")]
    assert server.settled_report(other)["visits"] == 30
    server.apply(name=heir, start_from=[name], goal="signup")  # it can still be edited

    eventually(lambda: id not in copied_to_the_spool(server))

    assert put(server, name).json()["version"] == 1
    new = server.decide_all(name, visitors[:10])
    assert not {decision["visit"] for decision in new} & {decision["visit"] for decision in old}
    server.http.post(f"/v1/experiments/{name}/convert", json={"visit": old[5]["visit"]})
    report = server.settled_report(name)
    assert (report["visits"], report["trained"], report["conversions"]) == (10, 10, 0)
    assert len(server.get(f"/v1/experiments/{name}/history")) == 1


def test_rows_that_a_slow_worker_writes_after_a_deletion_are_removed_later(server):
    name = server.apply()
    id = number(server, name)
    assert post(server, name, "delete", confirm=name).is_success
    sql(server.database_url, "insert into unlearn values ($1, 'late')", id)
    sql(server.database_url, "update deletion set at = at - interval '61 s' where id = $1", id)
    use(server.database_url, deletion.finish)
    assert rows_by_table(server, id) == {}


def test_a_draft_shows_its_variants_only_to_its_own_preview_token(server):
    name = "under-wraps"

    def preview(**forced):
        body = {"preview": {"variants": {"title": "unreleased"}, **forced}}
        return server.http.post(f"/v1/experiments/{name}/decide", json=body)

    put(server, name, draft=True)
    link = run("preview-link", name, "https://shop.test/", "--database-url", server.database_url)
    token = httpx.URL(link.stdout.strip()).params["pb_token"]
    shown = preview(token=token).json()
    assert (shown["values"], shown["visit"]) == ({"title": "Half price on Friday"}, "uncounted")
    refusal, guess = preview(), preview(variants={"title": "no such variant"})
    assert (refusal.status_code, refusal.text) == (403, guess.text)
    for path in "/pagebandit.js", f"/pagebandit.js?experiment={name}":
        assert not re.search("unreleased|Friday|urgency", server.http.get(path).text)
    for tag in "site=default", f"experiment={name}":
        asked = {"tag": tag, "preview": f"pb_preview={name}"}
        assert name not in server.http.post("/v1/decide", json=asked).text
    assert name not in server.http.get("/pagebandit.js").text

    post(server, name, "delete", confirm=name)
    put(server, name, draft=True)
    assert preview(token=token).status_code == 403
