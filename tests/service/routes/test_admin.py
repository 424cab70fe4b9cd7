import json
import uuid

import pytest

from tests.experiments import tables
from tests.servers import ADMIN, run, sql


@pytest.fixture
def name():
    return f"admin-{uuid.uuid4().hex[:8]}"


def put(server, name, definition=None, **body):
    body["definition"] = tables(name=name) if definition is None else definition
    return server.http.put(f"/v1/experiments/{name}", json=body, headers=ADMIN)


def command(server, *arguments):
    return run(*arguments, PAGEBANDIT_DATABASE_URL=server.database_url)


def test_a_dry_run_says_what_would_change_and_changes_nothing(server, name):
    assert put(server, name, dry_run=True).json()["changes"][0].startswith(f"create {name}")
    assert server.http.get(f"/v1/experiments/{name}", headers=ADMIN).status_code == 404


def test_an_edit_must_name_the_current_version(server, name):
    assert put(server, name).json()["version"] == 1
    assert put(server, name, tables(name=name, holdout=0.3)).status_code == 409
    assert put(server, name, tables(name=name, holdout=0.2), version=1).json()["version"] == 2
    assert put(server, name, tables(name=name, holdout=0.3), version=1).status_code == 409
    stored = server.get(f"/v1/experiments/{name}")
    assert (stored["version"], stored["definition"]["holdout"]) == (2, 0.2)


@pytest.mark.parametrize(
    ("definition", "said"),
    [
        ({"features": {"t": {"variants": {"a": 1}}}, "holdot": 0.1}, "holdot: unknown key"),
        ({"features": {"t": {"variants": {"a": None}}}}, "cannot hold null"),
        ({"features": {"t\0": {"variants": {"a": 1}}}}, "is not a name"),
        (tables(name="another"), "name in the URL"),
        ("name = ", "not valid TOML"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_definition_is_refused_as_by_apply(server, name, definition, said):
    answer = put(server, name, definition)
    assert answer.status_code == 400
    assert said in answer.json()["error"]


def test_a_stale_file_cannot_undo_an_edit_but_a_downloaded_one_applies(server, name, tmp_path):
    file = tmp_path / "experiment.toml"
    file.write_text(f'name = "{name}"\n[features.title.variants]\na = "A"\nb = "B"\n')
    assert command(server, "apply", file).returncode == 0
    assert put(server, name, "holdout = 0.25\n" + file.read_text(), version=1).is_success
    refused = command(server, "apply", file)
    assert refused.returncode == 1
    assert f"pagebandit download {name}" in refused.stderr

    downloaded = command(server, "download", name).stdout
    assert downloaded == server.http.get(f"/v1/experiments/{name}/file", headers=ADMIN).text
    file.write_text(downloaded.replace('"B"', '"Better"'))
    assert command(server, "apply", file).returncode == 0
    stored = server.get(f"/v1/experiments/{name}")["definition"]
    assert (stored["holdout"], stored["features"]["title"]["variants"]["b"]) == (0.25, "Better")


def test_a_preview_follows_the_rules_knows_a_returning_visitor_and_stores_nothing(server):
    rule = {"variant": {"title": "bold"}, "only": {"source": "ads"}}
    name = server.apply(context={"source": "category"}, rules=[rule])
    path = f"/v1/experiments/{name}/preview"
    decided = server.decide(name, "u1", context={"source": "ads"})
    again = server.post(path, {"visitor": "u1", "context": {"source": "ads"}}, key=True)
    assert (again["returning"], again["variants"]) == (True, decided["variants"])

    forced = server.post(path, {"visitor": "u2", "variants": {"title": "bold"}}, key=True)
    assert (forced["returning"], forced["allowed"]) == (False, False)
    assert forced["values"]["title"] == "BOLD"
    printed = json.loads(command(server, "preview", name, "source=mail", "--json").stdout)
    assert printed["probabilities"]["title"] == pytest.approx({"calm": 1, "bold": 0})
    stored = "select from visit join experiment e on e.id = experiment where name = $1"
    assert len(sql(server.database_url, stored, name)) == 1
