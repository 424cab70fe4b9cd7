"""Past its capacity, a worker refuses the excess, loses nothing, and recovers by itself."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from pagebandit.service.http.connections import raise_file_limit
from pagebandit.service.http.load_shedding import DECISIONS_UNTIL, LAST_REFUSAL, REFUSAL, refusal_of
from tests.faults import Postgres, frozen
from tests.rush import Phase, rush
from tests.servers import Server


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("overload")) as running:
        yield running


@pytest.fixture(scope="module")
def service(postgres, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service"), postgres.url, command="serve") as running:
        yield running


def test_three_times_the_capacity_is_refused_and_then_all_is_answered_again(service, postgres):
    """Each statement takes half a second, which makes the capacity small on any machine."""
    name, capacity = service.apply(), DECISIONS_UNTIL / 0.5
    with postgres.slow(0.5):
        phases = [Phase(3 * capacity, 2), Phase(20, 3), Phase(20, 1)]
        over, _, after = rush(service, name, phases)
    assert len(over.refused) > len(over.answered) >= DECISIONS_UNTIL
    assert sorted(over.refused)[len(over.refused) // 2] < min(over.answered)
    assert (len(after.answered), after.refused) == (20, [])


def connect(service):
    return socket.create_connection(("127.0.0.1", service.port), 30)


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.headers, json.loads(response.read())


def test_in_a_burst_decisions_are_refused_but_not_sales_or_probes(service):
    name = service.apply()
    decide = f"POST /v1/experiments/{name}/decide HTTP/1.1\r\n\r\n".encode()
    sale = json.dumps({"visit": service.decide(name)["visit"]})
    others = [
        f"POST /v1/convert HTTP/1.1\r\ncontent-length: {len(sale)}\r\n\r\n{sale}".encode(),
        b"GET /readyz HTTP/1.1\r\n\r\n",
    ]
    counted = service.metric("pagebandit_errors_total", route="overload") or 0
    raise_file_limit()
    with ExitStack() as opened:
        requests, lines = [decide] * (DECISIONS_UNTIL + 300) + others, []
        for _ in requests:
            lines.append(opened.enter_context(connect(service)))
            lines[-1].sendall(others[1])
            answer(lines[-1])
        with frozen(service.children("worker")[0]):  # so that it finds them all at once
            for line, request in zip(lines, requests, strict=True):
                line.sendall(request)
        answers = [answer(line) for line in lines]
        statuses = [status for status, _, _ in answers]
        assert statuses.count(503) == pytest.approx(300, abs=3)  # the others are in hand too
        assert statuses[-2:] == [200, 200]
        _, headers, problem = answers[refused := statuses.index(503)]
        assert (headers["retry-after"], headers["access-control-allow-origin"]) == ("1", "*")
        assert "overloaded" in problem["error"]
        lines[refused].sendall(decide)
        assert answer(lines[refused])[0] == 200
    assert service.metric("pagebandit_errors_total", route="overload") == counted + statuses.count(
        503
    )


def test_connections_that_wait_together_are_accepted_together(service):
    """Taken one in each turn of the loop, they would never be many enough to be refused."""
    name = service.apply()
    service.decide(name)
    raise_file_limit()
    with ExitStack() as opened:
        with frozen(service.children("worker")[0]):
            lines = [opened.enter_context(connect(service)) for _ in range(2 * DECISIONS_UNTIL)]
            for line in lines:
                line.sendall(f"POST /v1/experiments/{name}/decide HTTP/1.1\r\n\r\n".encode())
        assert {answer(line)[0] for line in lines} == {200, 503}


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"POST /x HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}", REFUSAL),
        (b"GET /x HTTP/1.1\r\n\r\n", REFUSAL),
        (b"GET /x HTTP/1.0\r\n\r\n", LAST_REFUSAL),
        (b"GET /x HTTP/1.1\r\nConnection: Close\r\n\r\n", LAST_REFUSAL),
        (b"POST /x HTTP/1.1\r\nContent-Le", None),
        (b"POST /x HTTP/1.1\r\nContent-Length: 2\r\n\r\n", None),
        (b"POST /x HTTP/1.1\r\nContent-Length:\t2\r\n\r\n", None),
        (b"POST /x HTTP/1.1\r\nContent-Length: 0\r\nContent-Length: 9\r\n\r\n", None),
        (b"POST /x HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", None),
        (b"GET /x HTTP/1.1\r\n\r\nGET /y HTTP/1.1\r\n\r\n", None),
    ],
)
def test_only_one_whole_request_is_refused_unparsed(sent, expected):
    assert refusal_of(sent) == expected
