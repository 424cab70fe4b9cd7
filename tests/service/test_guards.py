"""Every route's access level, and requests that are made to waste the service's time."""

import re
import socket
import time
from contextlib import suppress

import psutil
import pytest

from pagebandit.service.app import create_app, declared_routes
from pagebandit.service.auth.access import Access
from pagebandit.service.settings import Settings
from tests.servers import TOKEN, Server, eventually

ADMITTED = {
    Access.POSTBACK: {"postback", "server", "admin"},
    Access.SERVER: {"server", "admin"},
    Access.READ: {"read", "admin"},
} | {
    access: {"admin"} for access in (Access.VIEWER, Access.EDITOR, Access.SITE_ADMIN, Access.ADMIN)
}
# Whoever opens a route to everyone has to list it here, where a reviewer sees it.
PUBLIC = re.compile(
    r"/healthz|/readyz|/openapi.json|/pagebandit(-picker)?\.js|/demo(/<file>)?|/go/<name>"
    r"|/v1/experiments/<name>/(decide|convert|missing)|/v1/convert|/v1/stripe.*"
)


def test_the_application_has_no_route_but_the_declared_ones(tmp_path):
    app = create_app(Settings(database_url="", data_dir=str(tmp_path), rate_limit=0))
    served = {(method, route.parts) for route in app.router.routes for method in route.methods}
    assert len({route for route in served if route[0] != "OPTIONS"}) == len(declared_routes())


def test_every_route_refuses_all_callers_below_its_declared_level(server):
    name = server.apply()
    keys = {"none": None, "wrong": "not-a-key", "admin": TOKEN}
    for kind in ("server", "postback", "read"):
        keys[kind] = server.post("/v1/keys", {"name": f"guards {kind}", "kind": kind}, key=True)[
            "key"
        ]
    server.wait_for_workers()
    for route in declared_routes():
        path = re.sub(r"<name[^>]*>", name, route.path)
        path = re.sub(r"<[^>]*>", "0", path)
        if route.access not in ADMITTED:
            if not PUBLIC.fullmatch(route.path):  # a page that asks for the login by itself
                assert route.path == "/" or route.path.startswith("/dashboard"), route.path
                assert name not in server.http.request(route.method, path).text.replace(path, "")
            continue
        for caller, key in keys.items():
            headers = {"authorization": f"Bearer {key}"} if key else {}
            status = server.http.request(route.method, path, headers=headers).status_code
            refused = status in (303, 401, 403)
            assert refused == (caller not in ADMITTED[route.access]), (route.path, caller, status)
            assert status < 500, (route.path, caller)


def test_huge_deep_and_slow_requests_are_refused_under_a_cap_on_memory(database_url, tmp_path):
    with Server(tmp_path, database_url, command="serve") as server:
        path = f"/v1/experiments/{server.apply()}/decide"
        server.http.post(path)
        (worker,) = server.children("worker")
        if not hasattr(worker, "rlimit"):
            pytest.skip("capping another process's memory needs Linux")
        worker.rlimit(psutil.RLIMIT_DATA, (worker.memory_info().data + 64_000_000,) * 2)

        def begin(head):
            connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
            connection.sendall(f"POST {path} HTTP/1.1\r\nhost: x\r\n{head}".encode())
            return connection

        slow = [begin("x-slow: "), begin("content-length: 5000\r\n\r\n")]
        for head, filler in [
            ("content-length: 9999999999\r\n\r\n", b"x" * 65536),
            ("transfer-encoding: chunked\r\n\r\n", b"10000\r\n" + b"x" * 65536 + b"\r\n"),
            ("x-long: ", b"x" * 65536),
        ]:
            with begin(head) as connection, pytest.raises(ConnectionError):  # noqa: PT012
                for _ in range(5000):  # 300 MB
                    connection.sendall(filler)
        assert server.http.post(path, content=b'{"context":' + b'{"a":' * 10_000).status_code == 400

        def all_hung_up_on():
            time.sleep(0.5)
            for connection in slow[:]:
                try:
                    connection.sendall(b" ")
                except ConnectionError:
                    slow.remove(connection)
                    with suppress(OSError):
                        connection.close()
            return not slow

        eventually(all_hung_up_on, 30)
        assert server.http.post(path).status_code == 200
        assert server.children("worker") == [worker]
