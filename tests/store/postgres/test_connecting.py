"""URLs as hosting providers print them, and a Postgres that fails while it is connected to."""

import asyncio

import pytest

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.postgres.urls import for_libpq

FATAL = b"SFATAL\0CXX000\0Mcould not write init file\0\0"


def test_an_internal_error_on_connecting_means_that_postgres_is_away():
    async def refuse(reader, writer):
        await reader.read(1000)
        writer.write(b"E" + (len(FATAL) + 4).to_bytes(4) + FATAL)
        await reader.read()
        writer.close()

    async def ask():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            await Database(f"postgresql://u@127.0.0.1:{port}/d?sslmode=disable").value("select 1")

    with pytest.raises(Unavailable, match="could not write init file"):
        asyncio.run(ask())


def setting(url, name="search_path"):
    async def ask():
        database = Database(url)
        try:
            return await database.value("select current_setting($1)", name)
        finally:
            await database.close()

    return asyncio.run(ask())


def test_the_parameters_of_psql_are_taken(database_url):
    tuning = "channel_binding=prefer&connect_timeout=10&keepalives=1&keepalives_idle=30"
    url = f"{database_url}&{tuning}&gssencmode=disable&options=-c%20search_path%3Dshop"
    assert setting(url) == "shop"


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        (
            "sslmode=require&channel_binding=require",
            "channel_binding=require .* sslmode=verify-full",
        ),
        ("connect_timeout=soon", "connect_timeout must be"),
        ("sslmode=verify-full", "root certificate file .* name yours in sslrootcert"),
        ("sslmode=verify-full&sslrootcert=/no/ca.pem", "sslrootcert names /no/ca.pem"),
        ("sslmode=always", "`sslmode` parameter must be one of"),
        ("schema=public", '"schema"; remove it'),
    ],
)
def test_a_parameter_that_cannot_work_is_named(
    database_url, monkeypatch, tmp_path, parameters, cause
):
    monkeypatch.setenv("HOME", str(tmp_path))
    base = database_url if "schema" in parameters else "postgresql://u@127.0.0.1:1/d?port=1"
    with pytest.raises(Refusal, match=cause):
        setting(f"{base}&{parameters}")


@pytest.mark.parametrize(
    "url", ["u:p%40ss@h:1/d?a=b&pgbouncer=true", "u@h:1/d?password=p%40ss&a=b"]
)
def test_no_password_is_put_on_a_command_line(url):
    assert for_libpq(f"postgresql://{url}") == ("postgresql://u@h:1/d?a=b", "p@ss")
