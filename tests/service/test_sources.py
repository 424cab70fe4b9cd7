"""Honest traffic all counts, and a few addresses cannot pick the winner."""

from pagebandit.service.visitors.sources import source_of


def test_the_networks_of_one_ipv6_customer_are_one_source():
    networks = "2a02:8100:1:1::/64", "2a02:8100:1:ff00::/64", "2a02:8100:2:1::/64"
    one, same, other = (source_of(b"secret", network) for network in networks)
    assert one == same != other
