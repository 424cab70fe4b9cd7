"""Requests that are made to waste the service's time."""

import socket
import time
from contextlib import suppress

import psutil
import pytest

from tests.servers import Server, eventually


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
