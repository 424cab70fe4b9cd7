"""Logs into and out of a running service."""

import asyncio
import csv
import json
import time

import pytest

from pagebandit.cli.connect import use
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.store.experiments import experiments
from pagebandit.store.files.logs import read_log, with_even_split
from pagebandit.store.traffic.imports import import_log
from tests.experiments import tables
from tests.servers import apply, run

COUNTING = {"learner": {"strategy": "thompson"}}


def command(server, *arguments):
    done = run(*arguments, "--json", "--database-url", server.database_url)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_import_teaches_once_and_is_never_counted(server, tmp_path):
    name = server.apply({"title": "ab"}, groups=COUNTING)
    rows = [f"{'ab'[n % 2]};{int(n % 4 == 1 or n % 50 == 0)}" for n in range(600)]
    log = tmp_path / "log.csv"
    log.write_text("\n".join(["Title;Bought", *rows]))
    importing = ["import", name, log, "--column", "converted=Bought"]
    assert command(server, *importing)["imported"] == 600
    log.write_text("\r\n".join(["title,bought", *reversed(rows)]).replace(";", ","))
    assert command(server, *importing) == {"imported": 0, "already_known": 600, "skipped": 0}
    assert server.settled_report(name)["trained"] == 600

    server.apply({"title": "ab"}, name, groups=COUNTING, attribution_window="20d")
    report = server.settled_report(name)
    assert (report["trained"], report["visits"], report["conversions"]) == (600, 0, 0)
    server.wait_for_workers()
    chances = server.decide(name, key=True, explain=True)["probabilities"]
    assert chances["title"]["b"] > 0.9


def test_an_export_holds_what_happened_and_reads_back_as_it_is(server, tmp_path):
    features = {"value": ["=a", "b"]}  # a name that a column of the log has too
    settings = {"context": {"source": "category", "cart": "number"}, "groups": COUNTING}
    name, other = server.apply(features, **settings), server.apply(features, **settings)
    context = {"source": "=cmd()", "cart": -1.125}
    visits = server.decide_all(name, [{"context": context}] * 30, key=True)
    server.decide(name, confirm=True)  # never displayed
    server.convert(name, key=True, visit=visits[0]["visit"], value=20.5)
    server.convert(name, key=True, visit=visits[1]["visit"], value=9, status="refunded")
    plan = revise(None, convert_definition(tables(features, **settings)), 0)
    for file, new in (("log.csv", 30), ("log.parquet", 0)):
        assert command(server, "export", name, tmp_path / file) == {"visits": 30}
        log, _ = read_log(tmp_path / file, plan, {})
        shown = {
            id: features["value"][page[0]]
            for id, page in zip(log.ids, log.visits.pages, strict=True)
        }
        assert shown == {visit["visit"]: visit["variants"]["value"] for visit in visits}
        assert set(log.visits.contexts) == {("=cmd()", -1.125)}
        assert list(log.ids[log.labels.converted]) == [visits[0]["visit"]]
        assert log.labels.values.sum() == 20.5
        assert command(server, "import", other, tmp_path / file)["imported"] == new
    assert command(server, "import", name, tmp_path / "log.csv")["imported"] == 0
    with (tmp_path / "log.csv").open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]

    server.apply({"value": ["=a", "c"]}, name, **settings)
    command(server, "export", name, tmp_path / "log.csv")
    with (tmp_path / "log.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert all((row["variant.value"] == "b") == (row["retired"] == "true") for row in rows)


def test_a_longer_copy_of_an_old_log_adds_only_its_new_rows_to_the_network(server, tmp_path):
    name, log, began = server.apply({"title": "ab"}), tmp_path / "log.csv", time.time() - 90 * 86400
    rows = [
        f"{int(began) + 3600 * n},{'ab'[n % 2]},{n % 4 == 1 or n % 50 == 0}" for n in range(900)
    ]
    for count, new in ((600, 600), (900, 300)):
        log.write_text("\n".join(["time,title,conversion", *rows[:count]]))
        assert command(server, "import", name, log)["imported"] == new
    assert server.settled_report(name)["trained"] == 900
    server.wait_for_workers()
    rates = server.decide(name, key=True, explain=True)["rates"]["title"]
    assert rates == pytest.approx({"a": 0.04, "b": 0.5}, abs=0.1)


def test_logs_of_the_same_days_are_told_apart_by_context_through_edits(database_url, tmp_path):
    fields, day = {"source": "category"}, time.strftime("%Y-%m-%d", time.gmtime())
    name = apply(database_url, {"title": "ab"}, context=fields)

    def imported(*sources):
        rows = [f"{day},{s},de,{page}" for s in sources for page in ("a,0", "a,0", "b,0", "b,1")]
        (tmp_path / "log.csv").write_text("\n".join(["time,source,land,title,converted", *rows]))

        async def work(database):
            entry = await experiments.named(database, name)
            log, _ = read_log(tmp_path / "log.csv", entry.experiment, {})
            log = with_even_split(log, entry.experiment, 0)
            twice = [import_log(database, entry, log) for _ in range(2)]
            return sum(one.imported for one in await asyncio.gather(*twice))

        return use(database_url, work)

    assert [imported(source) for source in ("ads", "mail", "ads", "mail")] == [4, 4, 0, 0]
    apply(database_url, {"title": "ab"}, name, context=fields | {"land": "category"})
    assert [imported("mail", "search"), imported("search", "ads", "mail")] == [4, 0]
