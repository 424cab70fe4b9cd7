"""Where a request comes from. Forwarding headers count only from the configured proxies."""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from sanic import Request


@lru_cache(4096)
def _parse(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if text.count(":") == 1 or text.startswith("["):  # some proxies add the port
        text = text.rpartition("]" if "]" in text else ":")[0].lstrip("[")
    try:
        address = ip_address(text.partition("%")[0])  # an IPv6 zone may hold any text
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(4096)
def network_of(address: str) -> str:
    """An IPv4 address, or the /64 of an IPv6 one, since one client has all of that."""
    parsed = _parse(address)
    if isinstance(parsed, IPv6Address):
        return str(ip_network((int(parsed), 64), strict=False) if int(parsed) >> 32 else parsed)
    return str(parsed)


class Proxies:
    def __init__(self, networks: Sequence[str]) -> None:
        self._networks = [ip_network(network, strict=False) for network in networks]
        self.trusts = lru_cache(4096)(self._trusts)

    def _trusts(self, address: str) -> bool:
        parsed = _parse(address)
        return parsed is not None and any(parsed in network for network in self._networks)

    def forwarded(self, request: Request) -> bool:
        """Whether the request came through a configured proxy, whose headers can be believed."""
        return bool(self._networks) and self.trusts(request.ip)

    def client(self, request: Request) -> str:
        """The last address in the chain that is not one of the proxies."""
        address = request.ip
        if self.forwarded(request):
            for hop in reversed(",".join(request.headers.getall("x-forwarded-for", [])).split(",")):
                if (parsed := _parse(hop[:64])) is None:
                    break
                if not self.trusts(address := str(parsed)):
                    break
        return address


def own_address(public_url: str | None, request: Request) -> str:
    """The service's address, for the links that a signed-in user copies."""
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else "http"
    return public_url or f"{scheme}://{request.host}"
