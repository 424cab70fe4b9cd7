import csv
from collections import Counter

import pytest

from tests.servers import ADMIN, run

CONTEXT = {"plan": "category", "spend": "number"}


def recipients(count):
    return [
        {"visitor": f"r{i}", "context": {"plan": "abc"[i % 7 % 3], "spend": i, "city": i % 2}}
        for i in range(count)
    ]


def test_a_batch_is_balanced_counted_once_and_the_same_when_sent_again(server):
    name, people = server.apply(context=CONTEXT, holdout=0.1), recipients(4500)
    call = {"recipients": [*people, people[0]], "balance": ["plan", "city", "spend"]}
    batch = server.post(f"/v1/experiments/{name}/assign", call, True)
    given = batch["assignments"]
    assert [one["visitor"] for one in given] == [one["visitor"] for one in call["recipients"]]
    assert batch["groups"] == {"holdout": 450, "learner": 4050}
    held = [
        (person["context"]["plan"], one["variants"]["title"])
        for person, one in zip(people, given, strict=False)
        if one["group"] == "holdout"
    ]
    plans = Counter(person["context"]["plan"] for person in people)
    for plan, count in plans.items():
        assert abs(held.count((plan, "calm")) - count / 10) <= 1
        (level,) = [level for level in batch["balance"] if level["level"] == plan]
        assert level["shares"]["holdout"] == pytest.approx(held.count((plan, "calm")) / 450)
    assert [level["field"] for level in batch["balance"]].count("spend") == 5
    assert batch["values"]["title"] == {"calm": "CALM", "bold": "BOLD"}
    assert server.post(f"/v1/experiments/{name}/assign", call, True)["assignments"] == given
    assert server.decide(name, "r7", key=True)["visit"] == given[7]["visit"]
    assert server.decide(name, "r7", confirm=True)["visit"] != given[7]["visit"]
    assert server.settled_report(name, (0,))["visits"] == 4500


@pytest.mark.parametrize(
    ("last", "balance", "error"),
    [
        ({"visitor": "x", "context": {"spend": "much"}}, [], "recipients[3]: context.spend"),
        ({"visitor": ""}, [], "recipients[3]: visitor"),
        ({"vistor": "x"}, [], "recipients[3]: vistor"),
        ({"visitor": "x"}, ["plna"], "balance: no recipient"),
    ],
)
def test_one_bad_recipient_stores_none(server, last, balance, error):
    name, call = server.apply(context=CONTEXT), {"recipients": [*recipients(3), last]}
    url = f"/v1/experiments/{name}/assign"
    response = server.http.post(url, json=call | {"balance": balance}, headers=ADMIN)
    assert response.json()["error"].startswith(error)
    assert server.settled_report(name, (0,))["visits"] == 0


def test_assign_writes_a_file_for_a_mail_merge_and_shows_the_balance(server, tmp_path):
    features = {"subject": {"a": "=Hello"}, "image": {"b": {"src": "/b.png"}}}
    name, file = server.apply(features, context=CONTEXT, holdout=0.5), tmp_path / "list.csv"
    file.write_text("Email,Plan\n" + "".join(f"r{i}@x.test,{'ab'[i % 2]}\n" for i in range(40)))
    options = ["--id-column", "email", "--balance", "plan", "--database-url", server.database_url]
    done = run("assign", name, file, *options)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert Counter(row["group"] for row in rows[::2]) == {"holdout": 10, "learner": 10}
    assert rows[3]["email"] == "r3@x.test"
    assert (rows[3]["subject_value"], rows[3]["image_src"]) == ("'=Hello", "/b.png")
    assert "no column for these context fields: 'spend'" in done.stderr
    assert "20 in holdout" in done.stderr
    assert "50.00%" in done.stderr
