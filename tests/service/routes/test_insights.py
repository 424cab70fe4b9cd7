"""Analyses, scores and reasons, through a real trainer, the API and the command line."""

import csv
import io
import json
import math
import random
import signal
import time

import msgspec
import pytest

from pagebandit.cli.connect import use
from pagebandit.model.times import DAY
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import jobs, samples
from pagebandit.trainer.insights.job import compute
from tests import planted
from tests.servers import ADMIN, Process, apply, eventually, run, sql

JOB = "pagebandit.trainer.insights.job"
SETTINGS = {
    "context": planted.CONTEXT,
    "segments": planted.SEGMENTS,
    "holdout": 0.2,
    "outcome_window": "1s",
}
ADS_LIKE_WITTY = planted.odds(lambda c: 1.6 * (c.source == "ads") * (c.title == 2), rate=0.1)


@pytest.fixture(scope="module")
def learned(server):
    """An experiment with 8,000 visits, and 3,000 more that came after it had learned from those."""
    name = server.apply(planted.FEATURES, **SETTINGS)
    earlier, later = (planted.simulate(ADS_LIKE_WITTY, n, seed=n) for n in (8000, 3000))
    planted.store(server.database_url, name, earlier, time.time() - 20 * DAY, 10 * DAY)
    server.settled_report(name)
    planted.store(server.database_url, name, later, time.time(), 0)
    server.settled_report(name, stages=(0, 1, 2))
    return name, int(earlier.converted.sum() + later.converted.sum())


def command(server, *arguments):
    return run(*arguments, "--database-url", server.database_url)


def analysed(server, name, **step):
    path = f"/v1/experiments/{name}/insights"
    assert server.http.post(path, json=step, headers=ADMIN).status_code == 202
    eventually(lambda: server.get(path, **step)["state"] not in ("waiting", "running"))
    return server.get(path, **step)["insights"]


def state_of(database_url, name):
    async def read(database):
        return await jobs.latest(database, (await experiments.named(database, name)).id)

    return use(database_url, read)


def test_the_trainer_finds_what_was_planted_in_stored_visits(server, learned):
    name, conversions = learned
    assert server.get(f"/v1/experiments/{name}/insights")["state"] == "none"
    found = analysed(server, name)
    assert (found["visits"], found["conversions"], found["sampled"]) == (11000, conversions, False)
    rules = [(rule["conditions"], rule["variant"]) for rule in found["rules"]]
    assert rules[0] == ({"source": "ads"}, "witty")
    assert all("ads" not in conditions["source"] for conditions, _ in rules[1:])
    paid = next(segment for segment in found["segments"] if segment["name"] == "paid")
    assert paid["share"] == pytest.approx(0.5, abs=0.02)
    calibration = found["calibration"]
    assert calibration["visits"] <= 3000  # none that the policy had learned from
    for kind, truth in (("rate", 0.355), ("spend", 40 * 0.355)):
        assert calibration[kind][-1]["predicted"] == pytest.approx(truth, rel=0.25)
        assert calibration[kind][-1]["observed"]["estimate"] == pytest.approx(truth, rel=0.25)

    shown = command(server, "explain", name, "--last")
    assert "IF source is ads THEN title = witty" in shown.stdout, shown.stderr
    assert json.loads(command(server, "explain", name, "--json").stdout)["rules"] == found["rules"]


def test_segments_and_explanations_say_what_results_say(server, learned):
    found, report = analysed(server, learned[0]), server.report(learned[0])
    rows = {segment["name"]: segment for segment in found["segments"]}
    lifts = {"everyone": report["lift"]} | {own["name"]: own["lift"] for own in report["segments"]}
    for row, name in ("everyone",) * 2, ("paid",) * 2, ("source is ads", "source=ads"):
        lift = rows[row]["verdict"]["evidence"]["lift"]
        assert lift == {key: lifts[name][key] for key in ("estimate", "low", "high")}
    leaders = {c["feature"]: c["variant"] for c in rows["everyone"]["cells"] if c["best"]}
    assert leaders == report["best_page"]


def test_a_taste_that_only_an_analysis_can_see_reaches_results(server):
    name = server.apply(planted.FEATURES, **SETTINGS | {"segments": {}})
    world = planted.odds(lambda c: 1.5 * (c.title == 1 + (c.hour >= 12)), rate=0.1)
    planted.store(
        server.database_url, name, planted.simulate(world, 5000, 0), time.time() - DAY, 99
    )
    assert server.settled_report(name, (0, 1, 2))["answers"]["title"]["favourites"] == []
    analysed(server, name)
    report = server.report(name)
    assert {one["who"]: one["variant"] for one in report["answers"]["title"]["favourites"]} == {
        "hour is below 12": "bold",
        "hour is at least 12": "witty",
    }
    assert report["next"]["action"] == "keep"


def test_d9_traffic_after_an_empty_analysis_is_analysed_at_the_next_look(server):
    name = server.apply(planted.FEATURES, **SETTINGS)

    def page():
        return server.http.get(f"/dashboard/experiments/{name}/segments", headers=ADMIN).text

    eventually(lambda: "no matured visits" in page())
    server.decide_all(name, [{}] * 20)
    server.settled_report(name)
    eventually(lambda: "From 20 visits" in page())


def test_visitors_are_scored_without_making_visits(server, learned, tmp_path):
    name, _ = learned
    contexts = [{"source": "ads", "hour": 9}, {"source": "search", "hour": 9}]
    ads, search = server.post(f"/v1/experiments/{name}/score", {"contexts": contexts}, True)[
        "scores"
    ]
    assert ads["variants"]["title"] == "witty"
    assert (ads["rate"], search["rate"]) == pytest.approx((0.355, 0.1), rel=0.25)
    assert ads["spend"] == pytest.approx(40 * ads["rate"], rel=0.1)
    calm = {"contexts": contexts[:1], "variants": {"title": "calm"}}
    assert server.post(f"/v1/experiments/{name}/score", calm, True)["scores"][0]["rate"] < 0.15
    assert server.report(name)["visits"] == 11000

    (file := tmp_path / "visitors.csv").write_text("Name,Source,hour\n=A1,Ads,9\nBo,search,9\n")
    rows = list(csv.DictReader(io.StringIO(command(server, "score", name, file).stdout)))
    assert [row["Name"] for row in rows] == ["'=A1", "Bo"]
    assert [float(row["predicted_rate"]) for row in rows] == pytest.approx(
        [ads["rate"], search["rate"]], abs=1e-5
    )
    file.write_text("name,source,hour\nTotal,ads,9\nBo,ads,9\nTotal,,18\n")
    scored = command(server, "score", name, file)
    assert [line.split(",")[0] for line in scored.stdout.splitlines()] == ["name", "Total", "Bo"]
    assert "line 4, column 'name': left out" in scored.stderr
    file.write_text("source,mobile\nads,true\nads,perhaps\n")
    assert "line 3, column 'mobile'" in command(server, "score", name, file).stderr


def test_the_reasons_add_up_to_the_networks_output(server, learned):
    name, _ = learned
    context = {"source": "ads", "hour": 3, "mobile": True}
    why = server.post(f"/v1/experiments/{name}/why", {"context": context}, True)
    total = why["usual_output"] + sum(part["to_output"] for part in why["contributions"])
    assert 1 / (1 + math.exp(-total)) == pytest.approx(why["score"]["rate"], rel=1e-4)
    assert why["contributions"][0]["field"] == "source"
    assert why["contributions"][0]["to_advantage"] == pytest.approx(0.7 * 1.6, rel=0.3)
    assert "title = witty" in command(server, "explain", name, "source=ads").stdout
    assert "there is no field 'sorce'" in command(server, "explain", name, "sorce=ads").stderr


def test_the_dashboard_says_when_the_network_did_not_choose_the_page(server, learned):
    address = f"/dashboard/experiments/{learned[0]}/preview?context.source=ads&group="
    chosen, held = (
        server.http.get(address + g, headers=ADMIN).text for g in ("learner", "holdout")
    )
    assert all("This visitor" in page and "hidden " in page for page in (chosen, held))
    assert ("does not choose" in chosen, "does not choose" in held) == (False, True)


@pytest.mark.parametrize(
    ("call", "body", "field"),
    [
        ("score", {"contexts": [{}, {"hour": "noon"}]}, "contexts[1].hour"),
        ("score", {"contexts": [{}] * 1001}, "contexts"),
        ("why", {"variants": {"title": "loud"}}, "variants"),
        ("why", {"step": "checkout"}, "step"),
        ("insights", {"step": "checkout"}, "step"),
    ],
)
def test_a_bad_call_names_its_field(server, learned, call, body, field):
    path = f"/v1/experiments/{learned[0]}/{call}"
    response = server.http.post(path, json=body, headers=ADMIN)
    assert (response.status_code, field in response.text) == (400, True)
    assert server.http.post(path, json=body).status_code == 401


def test_a_funnel_is_analysed_step_by_step_without_pages_that_were_never_displayed(server):
    sections = {
        "teaser": {"step": "first", "variants": {"a": 1, "b": 2}},
        "title": {"step": "second", "variants": {"c": 1, "d": 2}},
    }
    name = server.apply(sections=sections, steps=["first", "second"])
    server.decide_all(name, [{"visitor": f"v{n}"} for n in range(30)] + [{"confirm": True}] * 5)
    server.decide_all(name, [{"visitor": f"v{n}", "step": "second"} for n in range(10)])
    server.settled_report(name)
    first, second = analysed(server, name), analysed(server, name, step="second")
    assert (first["visits"], second["visits"], second["step"]) == (30, 10, "second")
    assert "no holdout" in first["segments"][0]["verdict"]["reason"]
    assert second["segments"][0]["verdict"] is None
    assert {cell["feature"] for cell in second["segments"][0]["cells"]} == {"title"}


def test_a_sample_is_bounded_spread_over_time_and_outlives_an_edit(server, monkeypatch):
    name = server.apply(planted.FEATURES, groups={"learner": {"strategy": "even"}}, **SETTINGS)
    sample = planted.simulate(planted.odds(lambda c: 3 * (c.title == 1), rate=0.1), 8000, 0)
    planted.store(server.database_url, name, sample, start := time.time() - 9000, 8000)
    server.settled_report(name)
    titles = {"title": ["calm", "bold", "witty", "new"], "offer": "xy"}
    apply(server.database_url, planted.FEATURES | titles, name, **SETTINGS)
    monkeypatch.setattr(samples, "MOST_VISITS", 2000)
    monkeypatch.setattr(samples, "VISITS_PER_READ", 200)

    async def read(database):
        return await samples.extract(database, await experiments.named(database, name), 0)

    extract = use(server.database_url, read)
    times = [row[1] for data in extract.reads for row in msgspec.msgpack.decode(data)]
    assert max(times) - min(times) > 6000
    assert sorted(times)[100] < start + 1  # a learner explores most at first
    found = compute(extract)
    assert (found.visits, found.sampled) == (2000, True)
    lifts = {cell.variant: cell.lift for cell in found.segments[0].cells}
    assert 1 + lifts["bold"].estimate == pytest.approx(0.69 / 0.1, rel=0.25)
    assert lifts["product"].low < 0 < lifts["product"].high
    assert (lifts["new"], lifts["y"]) == (None, None)


def test_an_imported_log_is_analysed_by_its_probabilities(server, tmp_path):
    """Phones mostly saw b and buy more. So b looks better, and for phones it really is."""
    name = server.apply(
        {"title": "ab"},
        context={"phone": "flag"},
        delay="15m",
        groups={"learner": {"strategy": "even"}},
    )
    rng, lines = random.Random(0), ["phone,title,probability,converted"]
    for _ in range(6000):
        phone, usual = rng.random() < 0.5, rng.random() < 0.8
        rate = 0.1 + phone * (0.1 + 0.4 * usual)
        lines.append(f"{phone},{'ab'[phone == usual]},{0.2 + 0.6 * usual},{rng.random() < rate}")
    (log := tmp_path / "log.csv").write_text("\n".join(lines))
    assert command(server, "import", name, log).returncode == 0
    server.settled_report(name)
    found = analysed(server, name)
    (rule,) = found["rules"]
    assert (rule["conditions"]["phone"], rule["variant"]) == (True, "b")
    lift = found["segments"][0]["cells"][1]["lift"]
    assert lift["low"] < 0.35 / 0.15 - 1 < lift["high"] < 0.5 / 0.12 - 1


def test_without_a_trainer_explain_computes_it_and_score_says_what_is_missing(database_url):
    name = apply(database_url)
    shown = run("explain", name, "--database-url", database_url)
    assert "no trainer is running" in shown.stderr
    assert "nothing to explain" in shown.stdout
    assert state_of(database_url, name).state == "done"
    assert "no model" in run("explain", name, "--why", "--database-url", database_url).stderr


def test_a_job_outlives_a_killed_trainer_and_a_killed_job_is_reported(database_url, tmp_path):
    name = apply(database_url, groups={"learner": {"strategy": "even"}})
    ((id,),) = sql(database_url, "select id from experiment")

    def running_job(trainer):
        use(database_url, lambda database: jobs.request(database, id))
        return eventually(lambda: trainer.children(JOB))[0]

    first = Process(tmp_path, "train", "--database-url", database_url)
    try:
        orphan = running_job(first)
    finally:
        first.stop(signal.SIGKILL)
    eventually(lambda: not orphan.is_running() or orphan.status() == "zombie")
    assert state_of(database_url, name).insights is None

    with Process(tmp_path, "train", "--database-url", database_url) as second:
        eventually(lambda: state_of(database_url, name).state == "done")
        job = running_job(second)
        eventually(lambda: job.nice() >= 10)
        job.kill()
        eventually(lambda: state_of(database_url, name).state == "failed")
    assert state_of(database_url, name).insights.experiment == name  # the last result stays
