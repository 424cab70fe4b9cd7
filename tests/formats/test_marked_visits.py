from pathlib import Path

from pagebandit.store.postgres import backup
from tests.servers import Server, eventually, sql

# The sample as 0.1.0 would have left it had one address sent every visit: the source is negated,
# and neither the settled tallies nor the learners hold any of them.
MARK = """
with marked as (update visit set source = -7),
    unsettled as (delete from tally where part >= 2),
    unqueued as (delete from queue where stage > 0)
delete from checkpoint
"""


def test_visits_that_the_first_release_withheld_come_back(database_url, tmp_path):
    backup.restore(database_url, Path(__file__).parent / "0.1.0" / "backup")
    sql(database_url, MARK)
    with Server(tmp_path, database_url) as server:
        eventually(lambda: not sql(database_url, "select from progress where recount"))
        report = server.settled_report("sample", stages=(0, 1, 2))
        ((learners,),) = sql(database_url, "select count(*) from checkpoint")
    figures = [report[key] for key in ("visits", "trained", "settled", "left_out")]
    assert figures == [200, 200, 200, {}]
    assert learners == len(report["groups"]) - 1
    assert "upgrading the database: step 1 of" in server.log.read_text()
