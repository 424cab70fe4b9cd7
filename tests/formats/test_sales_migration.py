"""Sales as release 0.1.0 stored them, where that differs from today."""

import asyncio

import asyncpg

from pagebandit.cli.connect import use
from pagebandit.store.postgres.schema import MIGRATIONS, migrate
from tests.servers import sql

FIRST, SECOND, HASH = (
    "6b0000000000010000000000000000aa",
    "6b0000000000010000000000000000bb",
    "f" * 32,
)
ROWS = f"""
insert into experiment (name) values ('shop');
insert into event (visit, experiment, keyed, name, id, value, status, seen, happened) values
    ('\\x{FIRST}', 1, true, 'conversion', 'pi_twice', 90, 1, now(), null),
    ('\\x{SECOND}', 1, true, 'conversion', 'pi_twice', 90, 1, now(), null),
    ('\\x{FIRST}', 1, true, 'conversion', 'dated', 5, 1, now(), now() - interval '1 hour'),
    ('\\x{HASH}', 1, true, 'conversion', 'waiting', 7, 1, now(), now()),
    ('\\x{HASH}', 0, true, '', 'anywhere', 8, 1, now(), now() - interval '1 hour');
insert into unmatched values (1, '\\x{HASH}', 1);
insert into payment (id, visit, currency, amount, refunded, status)
values ('pi_twice', '{SECOND}', 'USD', 9000, 1000, 1);
"""


def test_waiting_events_get_their_own_table_and_a_payment_on_two_visits_keeps_one(database_url):
    async def as_released():
        connection = await asyncpg.connect(database_url)
        await connection.execute("create table migration (name text primary key)")
        for file in (file for file in MIGRATIONS if file.name < "008"):
            await connection.execute(file.read_text())
            await connection.execute("insert into migration values ($1)", file.name)
        await connection.execute(ROWS)
        await connection.close()

    def rows(query):
        return [tuple(row) for row in sql(database_url, query)]

    asyncio.run(as_released())
    use(database_url, migrate)
    events = rows("select encode(visit, 'hex'), id, placed from event order by id")
    assert events == [(FIRST, "dated", False), (SECOND, "pi_twice", True)]
    waiting = rows("select id, experiment, happened is not null from visitor_event order by id")
    assert waiting == [("anywhere", 0, True), ("waiting", 1, False)]
    assert rows("select amount, encode(visits[1], 'hex') from payment") == [(8000, SECOND)]
    assert rows("select from unmatched") == []
    assert (FIRST,) in rows("select encode(unnest(visits), 'hex') from queue")
