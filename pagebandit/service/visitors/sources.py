"""A keyless visit's source: a number that stands for the network that it came from."""

from functools import lru_cache
from hashlib import blake2b
from ipaddress import ip_network

# 4,096 IPv4 addresses share each number, so a source cannot be turned back into an address.
SOURCES = 2**20
# A provider may give one customer a whole IPv6 /48, so that counts as one source.
SITE_PREFIX = 48


@lru_cache(4096)
def source_of(secret: bytes, network: str) -> int:
    """A number above zero for a caller's network; above `SOURCES` if that is a private one."""
    try:
        parsed = ip_network(network)
    except ValueError:
        private = True
    else:
        private = not parsed.is_global
        network = str(parsed.supernet(new_prefix=SITE_PREFIX)) if parsed.version == 6 else network
    number = int.from_bytes(blake2b(network.encode(), digest_size=4, key=secret).digest())
    return 1 + number % SOURCES + SOURCES * private
