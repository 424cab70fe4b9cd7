"""A quiet site's visits are learned at once, and reach the checkpoint only now and then."""

from pagebandit.model.arrays import unpack
from pagebandit.model.flatten import unflatten
from pagebandit.trainer.network.state import State
from pagebandit.trainer.pacing import Pace, WriteBudget
from tests.servers import eventually, sql

OWN = "where experiment = (select id from experiment where name = $1)"


def test_a_leader_that_takes_over_redoes_the_journal_and_repeats_nothing(server):
    name, url = server.apply(), server.database_url

    def checkpoint():
        return sql(url, f"select data from checkpoint {OWN}", name)[0][0]

    first = server.decide_all(name, [{}] * 200)
    server.convert_all(name, [{"visit": d["visit"]} for d in first[:20]])
    server.settled_report(name)
    sql(url, f"update progress set definition = 0 {OWN}", name)  # asks for a checkpoint
    eventually(lambda: sql(url, f"select from progress {OWN} and definition > 0", name))
    before = checkpoint()
    server.decide(name)
    server.convert(name, visit=first[20]["visit"])
    assert server.settled_report(name)["trained"] == 201
    assert checkpoint() == before

    # A new epoch voids all that the trainer holds in memory, as a crash would.
    sql(
        url,
        f"""with lost as (update lease set epoch = epoch + 1 {OWN})
        update progress set definition = 0 {OWN}""",
        name,
    )
    eventually(lambda: checkpoint() != before)
    buffer = unflatten(unpack(checkpoint()), State).buffer
    assert (buffer.shown.sum(), buffer.won.sum()) == (201, 21)
    assert not sql(url, f"select from journal {OWN}", name)


def test_a_budget_writes_no_more_than_its_visits_have_paid_for():
    budget, written = WriteBudget(Pace(per_change=1000, per_second=0), saved_writes=3), []
    budget.earn(10**6)
    for visit in range(1000):
        budget.earn(1)
        if budget.allows():
            budget.spend(100_000)
            written.append(visit)
    assert written == [0, 1, 2, *range(100, 1000, 100)]
