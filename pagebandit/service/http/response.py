"""A response whose headers are encoded once, not for every request."""

from collections.abc import Iterator
from functools import lru_cache

from sanic import HTTPResponse
from sanic.compat import Header


@lru_cache(1024)
def _encoded(content_type: str | None, *headers: tuple[str, str]) -> list[tuple[bytes, bytes]]:
    plain = HTTPResponse(headers=Header(headers), content_type=content_type)
    return list(plain.processed_headers)


class Response(HTTPResponse):
    """Sanic's cleaning and encoding of headers would take a tenth of a decision's time."""

    __slots__ = ()

    @property
    def processed_headers(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(_encoded(self.content_type, *self.headers.items()))
