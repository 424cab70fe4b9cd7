"""Each way in beside plain `decide`, and batches of two sizes.

    python benchmarks/ways_in.py [--runs 3] [--seconds 3]

It needs `wrk`. One worker, one Postgres with fsync on, a trained policy, and new visitors only.
"""

import argparse
import csv
import random
import sys
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.scratch import scratch
from benchmarks.wrk import wrk
from tests.agents import CHROME, PHONE
from tests.servers import Server, run, sql

PAGES = {"a": "https://example.com/a?sub={visit}", "b": "https://example.com/b?sub={visit}"}
FEATURES = {"title": "abc", "page": PAGES, "button": "abc", "offer": "abc"}
LEVELS = {
    "device": ["desktop", "mobile"],
    "language": ["en", "de", "fr"],
    "utm_source": [f"s{i}" for i in range(6)],
    "weekday": ["sun", "mon", "tue", "wed"],
}
# Every way draws from the same 144 contexts. The tag's visitors take three calls each.
SCRIPT = """
local way, key, visits, count = nil, nil, {}, 0
local run, agents = io.open("/proc/sys/kernel/random/uuid"):read(8), {"%s", "%s"}
local devices, languages, days = {"desktop", "mobile"}, {"en", "de", "fr"}, {"sun", "mon", "tue", "wed"}
local decide = "/v1/experiments/ways/decide"
function init(args)
  way, key = args[1], args[2]
  if way == "postback" then for id in io.lines(args[3]) do visits[#visits + 1] = id end end
  if way == "tag" then
    response = function(_, _, body)
      local visit, variants = body:match('"visit":"(%%x+)".-"variants":(%%b{})')
      if not visit then return end
      visits[#visits + 1] = {"convert", '{"event":"display","visit":"' .. visit .. '"}'}
      visits[#visits + 1] = {"observe", '{"fact":"shown","variants":' .. variants .. '}'}
    end
  end
end
function request()
  count = count + 1
  local id, d, l, s, w = run .. count, math.random(2), math.random(3), math.random(0, 5), math.random(4)
  local browser = way ~= "decide" and {["User-Agent"] = agents[d], ["Accept-Language"] = languages[l], Origin = "https://example.com"} or {}
  if way == "postback" then
    return wrk.format("GET", string.format("/v1/postback?key=%%s&subid=%%s&payout=20&txid=%%s",
      key, visits[count %% #visits + 1], id))
  elseif way == "tag" or way == "redirect" then
    if way == "redirect" then return wrk.format("GET", "/go/ways?utm_source=s" .. s, browser) end
    if #visits > 0 then
      local call = table.remove(visits)
      return wrk.format("POST", "/v1/experiments/tagged/" .. call[1], browser, call[2])
    end
    return wrk.format("POST", "/v1/decide", browser, string.format(
      '{"tag":"site=tagged","visitor":"%%s","context":{},"arrival":{"query":"utm_source=s%%d",' ..
      '"referrer":"https://www.google.com","hour":9,"weekday":%%d,"earlier_visits":0}}', id, s, w - 1))
  end
  local context = string.format('"device":"%%s","language":"%%s","utm_source":"s%%d","weekday":"%%s"',
    devices[d], languages[l], s, days[w])
  if way == "openfeature" then
    return wrk.format("POST", "/ofrep/v1/evaluate/flags/ways", {Authorization = "Bearer " .. key},
      '{"context":{"targetingKey":"' .. id .. '",' .. context .. '}}')
  end
  return wrk.format("POST", decide, browser, '{"visitor":"' .. id .. '","context":{' .. context .. '}}')
end
""" % (CHROME, PHONE)  # noqa: E501, UP031
# What a way is credited with is counted in Postgres.
COUNTED = {
    "decide": "visit",
    "with headers": "visit",  # plain `decide`, with the headers that the tag's calls have
    "tag": "event",
    "redirect": "visit",
    "openfeature": "visit",
    "postback": "event",
}


def contexts(count):
    rng = random.Random(0)
    return [{field: rng.choice(levels) for field, levels in LEVELS.items()} for _ in range(count)]


def apply(server, delay):
    """The tag has an experiment of its own, as it makes no visits in a redirect test."""
    for name, own in ("ways", {"redirect": {"feature": "page"}}), ("tagged", {"site": "tagged"}):
        server.apply(
            FEATURES, name, context=dict.fromkeys(LEVELS, "category"), holdout=0.1, delay=delay,
            origins=["https://example.com"], **own,
        )  # fmt: skip


def train(folder, database_url):
    """Teaches a taste that depends on the device, and returns the ids of the visits of `ways`."""
    with Server(folder, database_url) as server:
        apply(server, "1s")
        rng, sent = random.Random(1), contexts(5000)
        people = [{"visitor": f"t{i}", "context": context} for i, context in enumerate(sent)]
        for name in ("tagged", "ways"):
            given = server.post(f"/v1/experiments/{name}/assign", {"recipients": people}, True)
            won = [
                {"visit": one["visit"]}
                for context, one in zip(sent, given["assignments"], strict=True)
                if rng.random()
                < 0.05 + 0.2 * (one["variants"]["title"] == "ab"[context["device"] == "mobile"])
            ]
            server.post("/v1/upload", {"events": won}, True)
            server.settled_report(name)
        apply(server, "15m")
        return [one["visit"] for one in given["assignments"]]


def rates(server, visits_file, runs, seconds):
    key = server.post("/v1/keys", {"name": "benchmark"}, True)["key"]
    found = {way: [] for way in COUNTED}
    for _ in range(runs):
        for way, table in COUNTED.items():
            before = sql(server.database_url, f"select count(*) from {table}")[0][0]
            done = wrk(f"{server.url}/", SCRIPT, way, key, visits_file, seconds=seconds)
            stored = sql(server.database_url, f"select count(*) from {table}")[0][0] - before
            found[way].append((stored * done.per_second / done.requests, done.p99_ms))
    print("way in        a second  of decide  p99 of a call")
    for way, results in found.items():
        rate, p99 = map(median, zip(*results, strict=True))
        share = median(
            r / plain for (r, _), (plain, _) in zip(results, found["decide"], strict=True)
        )
        print(f"{way:12} {rate:9,.0f} {share:10.2f} {p99:11.1f} ms")


def timed(label, work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    print(f"{label:28} {time.perf_counter() - started:6.2f} s")
    return result


def batches(server, folder, count):
    people = [{"visitor": f"a{count}-{i}", "context": c} for i, c in enumerate(contexts(count))]
    call = {"recipients": people, "balance": ["device", "utm_source"]}
    batch = timed(f"assign {count:,}, API", server.post, "/v1/experiments/ways/assign", call, True)
    events = [{"visit": one["visit"], "value": 20} for one in batch["assignments"]]
    stored = timed(f"upload {count:,}, API", server.post, "/v1/upload", {"events": events}, True)
    assert stored["stored"] == count
    with (folder / "list.csv").open("w", newline="") as file:
        rows = ([f"c{person['visitor']}", *person["context"].values()] for person in people)
        csv.writer(file).writerows([["visitor", *LEVELS], *rows])
    options = ["--out", folder / "out.csv", "--balance", "device,utm_source"]
    command = ["assign", "ways", file.name, *options, "--database-url", server.database_url]
    assert not timed(f"assign {count:,}, command", run, *command).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--recipients", type=int, default=100_000)
    options = parser.parse_args()
    with scratch() as (folder, database_url):
        (folder / "visits").write_text("\n".join(train(folder, database_url)))
        with Server(folder, database_url, command="serve") as server:
            (worker,) = server.children("worker")
            rates(server, folder / "visits", options.runs, options.seconds)
            print(f"worker: {worker.memory_info().rss / 1e6:.0f} MB")
            for count in (1000, options.recipients):
                batches(server, folder, count)
            print(f"worker: {worker.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
