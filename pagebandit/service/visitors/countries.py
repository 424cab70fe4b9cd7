"""A visitor's country, from a trusted proxy's header or from the user's MaxMind-format file."""

from functools import lru_cache
from typing import Any

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.http.addresses import Proxies
from pagebandit.service.settings import Settings

UNKNOWN = ("XX", "ZZ")  # what proxies send when they cannot tell


def open_country_file(path: str) -> Any:
    import maxminddb

    try:
        return maxminddb.open_database(path)
    except (OSError, maxminddb.InvalidDatabaseError):
        raise Refusal(f"{path} is not a readable .mmdb file", "--country-file") from None


class Countries:
    def __init__(self, settings: Settings, proxies: Proxies) -> None:
        self._header, self._proxies = settings.country_header, proxies
        self._file = open_country_file(settings.country_file) if settings.country_file else None
        self.of_address = lru_cache(4096)(self._of_address)

    def of_request(self, request: Request) -> str | None:
        if self._header and self._proxies.forwarded(request):
            code: str = request.headers.get(self._header, "")
            if len(code) == 2 and code.isalpha() and code.upper() not in UNKNOWN:
                return code
        return self.of_address(self._proxies.client(request)) if self._file else None

    def _of_address(self, address: str) -> str | None:
        try:
            record = self._file.get(address) if self._file else None
        except ValueError:  # no address, or an IPv6 one and a file of IPv4 networks
            return None
        # MaxMind and DB-IP nest the code; IPinfo does not.
        country = record and (record.get("country_code") or record.get("country"))
        return country.get("iso_code") if isinstance(country, dict) else country or None
