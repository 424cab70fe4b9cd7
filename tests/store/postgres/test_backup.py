"""Backups between the oldest and the newest Postgres that are installed."""

import shutil

import pytest

from pagebandit.cli.connect import use
from pagebandit.model.refusal import Refusal
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres.backup import back_up, restore
from pagebandit.store.postgres.binaries import installed
from pagebandit.store.postgres.cluster import Cluster
from tests.servers import apply, sql

VERSIONS = installed(("postgres", "initdb", "pg_dump"))
OLD, NEW = min(VERSIONS), max(VERSIONS)
ONLY = "PAGEBANDIT_POSTGRES_BIN"


def names(url):
    return [entry.experiment.name for entry in use(url, experiments.read)]


def test_a_backup_that_is_cut_short_restores_nothing(new_database, tmp_path):
    source, target, file = new_database(), new_database(), tmp_path / "backup"
    apply(source)
    sql(source, "create table zeal as select md5(n::text) from generate_series(1, 20000) n")
    back_up(source, file)
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(Refusal, match="could not read"):
        restore(target, file)
    assert not sql(target, "select from pg_tables where schemaname = 'public'")


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    """A function that makes an empty database in the server of a major version."""
    if OLD == NEW:
        pytest.skip("needs two major versions of Postgres, in the usual places or on PATH")
    clusters, urls, count = [], {}, iter(range(100))

    def make(major):
        sql(urls[major], f"create database {(name := f'd{next(count)}')}")
        return urls[major].replace("/postgres?", f"/{name}?")

    try:
        for major in (OLD, NEW):
            clusters.append(Cluster(tmp_path_factory.mktemp("cluster")))
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv(ONLY, str(VERSIONS[major]))
                urls[major] = clusters[-1].start()
        yield make
    finally:
        for cluster in clusters:
            cluster.stop()
            shutil.rmtree(cluster.folder)


@pytest.mark.parametrize(("source", "tools"), [(OLD, None), (NEW, None), (OLD, NEW)])
def test_a_backup_restores_into_either_version(databases, tmp_path, monkeypatch, source, tools):
    if tools:
        monkeypatch.setenv(ONLY, str(VERSIONS[tools]))
    name = apply(url := databases(source))
    back_up(url, tmp_path / "backup")
    for major in (OLD, NEW):
        restore(target := databases(major), tmp_path / "backup")
        assert names(target) == [name]


def test_old_tools_read_an_old_servers_backup_and_otherwise_say_what_to_install(
    databases, tmp_path, monkeypatch
):
    old, new = databases(OLD), databases(NEW)
    name = apply(old)
    back_up(old, tmp_path / "old")
    back_up(new, tmp_path / "new")
    monkeypatch.setenv(ONLY, str(VERSIONS[OLD]))
    restore(target := databases(OLD), tmp_path / "old")
    assert names(target) == [name]
    with pytest.raises(Refusal, match=f"pg_dump {OLD} is too old .*[-@]{NEW}"):
        back_up(new, tmp_path / "other")
    if OLD < 17 <= NEW:  # the archive's format changed between these
        with pytest.raises(Refusal, match=f"pg_restore {OLD} is too old .*[-@]{NEW}"):
            restore(databases(NEW), tmp_path / "new")
