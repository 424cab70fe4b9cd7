"""The private Postgres, when its folder is copied."""

import shutil
from contextlib import ExitStack

from pagebandit.store.postgres.cluster import Cluster
from tests.servers import sql


def test_a_copy_of_a_running_data_folder_gets_a_postgres_of_its_own(tmp_path):
    live, copy = Cluster(tmp_path), Cluster(tmp_path / "copy")
    with ExitStack() as cleanup:
        for cluster in (live, copy):
            cleanup.callback(shutil.rmtree, cluster.folder)
            cleanup.callback(cluster.stop)
        assert live.claim()
        url = live.start()
        sql(url, "create table kept as select 1 as n")
        shutil.copytree(live.folder, copy.folder)
        assert copy.claim()
        assert sql(copy.start(), "delete from kept returning n") == [(1,)]
        copy.stop()
        assert live.process.poll() is None
        assert sql(url, "select n from kept") == [(1,)]
