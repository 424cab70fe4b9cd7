import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.servers import run

ROOT = Path(__file__).parents[2]
FILE = 'name = "{}"\n[features.title.variants]\ncalm = "Calm"\nbold = "{}"\n'


def test_apply_says_what_changes_and_the_second_time_changes_nothing(database_url, tmp_path):
    def pagebandit(*arguments, **variables):
        done = run(*arguments, PAGEBANDIT_DATABASE_URL=database_url, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "a.toml").write_text('start_from = ["b"]\n' + FILE.format("a", "Bold"))
    (tmp_path / "b.toml").write_text(FILE.format("b", "Bold"))
    assert "create a" in pagebandit("apply", tmp_path)
    assert [row["changes"] for row in json.loads(pagebandit("apply", tmp_path, "--json"))] == [
        [],
        [],
    ]
    (tmp_path / "b.toml").write_text(FILE.format("b", "Bolder"))
    said = pagebandit("apply", tmp_path, "--dry-run", PYTHONIOENCODING="ascii")
    assert "title.bold from “Bold” to “Bolder”: it is learned afresh" in said
    assert json.loads(pagebandit("report", "b", "--json"))["version"] == 1
    pagebandit("ship", "a", "title=bold")
    listed = json.loads(pagebandit("list", "--json"))
    assert {row["name"]: row["state"] for row in listed} == {"a": "shipped", "b": "running"}
    assert "shipped title=bold" in pagebandit("history", "a")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["apply", "missing.toml"], "missing.toml: No such file"),
        (["apply", "bad.toml"], "bad.toml: holdot: unknown key"),
        (["up", "broken.toml"], "broken.toml: not valid TOML"),
        (["report", "x"], "there is no database"),
        (["list", "--database-url", "mysql://x"], "--database-url"),
        (["list", "--database-url", "postgresql://127.0.0.1:1/x"], "cannot use Postgres"),
        (["up", "--trusted-proxy", "nginx"], "--trusted-proxy"),
        (["up", "--port", "many"], "--port"),
        (["serve", "--alert-webhook", "hooks.example.com"], "--alert-webhook"),
        (["backup", "bad.toml"], "bad.toml exists and is not a backup"),
        (["restore", "bad.toml"], "not a file that `pagebandit backup` wrote"),
        (["assign", "x", "list.csv", "--output", "pages.xlsx"], "name a .csv"),
        (["report", "x", "--from", "03/01/2027"], "write it like 2027-03-31"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_cause(tmp_path, arguments, cause):
    (tmp_path / "bad.toml").write_text("holdot = 1\n" + FILE.format("x", "y"))
    (tmp_path / "broken.toml").write_text("name = ")
    done = run(*arguments, cwd=tmp_path)
    assert done.returncode
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_a_command_in_the_wrong_folder_says_that_it_makes_a_new_database(tmp_path):
    assert "making a new database" in run("keys", "create", "one", cwd=tmp_path).stderr
    assert run("keys", "create", "two", cwd=tmp_path).stderr == ""
    assert "`pagebandit list`" in run("report", "typo", cwd=tmp_path).stderr


def test_the_version_is_the_projects_and_no_variable_asks_for_it():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version").stdout == f"pagebandit {version}\n"
    assert "Usage" in run("up", "--help", PAGEBANDIT_VERSION="1").stdout


def test_help_loads_nothing_heavy():
    code = "import sys; from pagebandit.cli.main import command_tree as t; t(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "asyncpg", "sanic", "tensorflow"} & set(loaded)
