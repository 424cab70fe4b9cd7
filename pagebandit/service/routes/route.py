"""How a route is declared. The server and the OpenAPI document are both made from these."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Struct
from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.http.response import Response
from pagebandit.service.state import Service

T = TypeVar("T")
# (service, request, caller, **path parameters) -> a response, or anything to be sent as JSON
Handler: TypeAlias = Callable[..., Awaitable[Any]]

LARGEST_BODY = 64 * 1024


class Route(Struct, frozen=True, kw_only=True):
    method: str
    path: str  # with parameters as in `/v1/experiments/<name>`
    access: Access
    handler: Handler  # its name is the metrics' label, and its docstring the description
    body: Any = None  # the types of the JSON body, the query and the JSON answer, if any
    query: Any = None
    answer: Any = None
    # This is the type of an error's body, where a protocol prescribes its own.
    problem: Any = None
    largest_body: int = LARGEST_BODY
    listed: bool = True  # in the OpenAPI document
    # The handler itself keeps to the caller's sites, so the gate does not check the path.
    scoped: bool = False
    # Answers a refusal or an outage with something other than JSON, such as a page. It is given
    # the service, the request, the caller (keyless if they are not known) and the error.
    error_page: Callable[[Service, Request, Caller, Any], Awaitable[HTTPResponse]] | None = None
    # This is called for each refusal that a retry would not mend. It also gets the path's
    # parameters.
    on_refusal: Callable[[Service, Request, Caller, Refusal, dict[str, str]], None] | None = None


ROUTES: list[Route] = []
Task: TypeAlias = Callable[[Service], Coroutine[Any, Any, None]]
TASKS: list[Task] = []


def background(task: Task) -> Task:
    """Declares a task that each worker runs from its start to its end."""
    TASKS.append(task)
    return task


def route(method: str, path: str, access: Access, **details: Any) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        ROUTES.append(Route(method=method, path=path, access=access, handler=handler, **details))
        return handler

    return declare


def json_reader(kind: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    decode = msgspec.json.Decoder(kind, strict=False).decode

    def read(data: bytes | msgspec.Raw) -> T:
        try:
            return decode(data)
        except msgspec.ValidationError as error:
            refusal = Refusal.of_invalid(error)
            raise Refusal(refusal.message, refusal.field or "body") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(f"is not valid JSON: {error}", "body") from None

    return read


def body_reader(kind: type[T]) -> Callable[[Request], T]:
    """Reads JSON whatever the content type, since `text/plain` spares a browser the preflight."""
    read = json_reader(kind)
    return lambda request: read(request.body or b"{}")


def read_query(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(
            {key: values[-1] for key, values in request.args.items()}, kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error) from None


def json_response(answer: Any, status: int = 200) -> HTTPResponse:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")
