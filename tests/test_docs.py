"""The guides name only commands, options, variables, keys and pages that exist."""

import re
import tomllib
from pathlib import Path

import pytest

from pagebandit.cli.main import command_tree
from pagebandit.model.experiment.definition import Definition, convert_definition
from pagebandit.model.experiment.revision import revise

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/**/*.md"))]
TREE = command_tree()
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def merged(base, part):
    nested = {k: merged(base[k], v) for k, v in part.items() if isinstance(base.get(k), dict)}
    return base | part | nested


@each_page
def test_each_toml_example_is_an_experiment_or_fits_into_the_shop(page):
    shop = tomllib.loads((ROOT / "examples/shop.toml").read_text())
    shop["context"]["hour"] = "number"
    for tables in map(tomllib.loads, blocks(page, "toml")):
        revise(None, convert_definition(tables if "name" in tables else merged(shop, tables)), 0)


@each_page
def test_each_command_that_is_shown_has_the_options_that_it_is_given(page):
    shown = re.findall(r"`pagebandit ([a-z][^`]*)`", page.read_text())
    shown += re.findall(r"(?:^|\()pagebandit ([^#)\n]+)", "".join(blocks(page, "sh")), re.MULTILINE)
    for line in shown:
        command, words = TREE, line.split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*options, "--help"}, line


@each_page
def test_each_variable_is_an_option_or_is_listed_as_a_variable_only(page):
    known = {one.envvar for command in TREE.commands.values() for one in command.params}
    known |= set(
        re.findall(r"\| `(PAGEBANDIT_\w+)`", (ROOT / "docs/reference/commands.md").read_text())
    )
    assert set(re.findall(r"PAGEBANDIT_[A-Z_]+", page.read_text())) <= known


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_command_is_documented():
    manual = (ROOT / "docs/reference/commands.md").read_text()
    assert [name for name in TREE.commands if f"`{name}" not in manual] == []


def test_every_key_of_the_experiment_file_is_documented():
    manual = (ROOT / "docs/reference/experiments.md").read_text()
    assert [key for key in Definition.__struct_fields__ if f"`{key}`" not in manual] == []


def test_the_contents_list_every_page():
    contents = (ROOT / "docs/README.md").read_text()
    pages = [page.relative_to(ROOT / "docs") for page in ROOT.glob("docs/*/*.md")]
    assert [page for page in pages if f"]({page})" not in contents] == []


def test_the_architecture_names_every_folder_and_only_paths_that_exist():
    source, page = ROOT / "pagebandit", ROOT / "docs/how-it-works/architecture.md"
    named = set(re.findall(r"`(\w+/[\w/.]*)`", page.read_text()))
    assert [
        path for path in named if not ((source / path).exists() or (ROOT / path).exists())
    ] == []
    folders = {f"{one.parent.relative_to(source)}/" for one in source.glob("*/*/__init__.py")}
    assert folders - named == set()
