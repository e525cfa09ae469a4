"""Which addresses a webhook may be sent to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Networks = Sequence[IPv4Network | IPv6Network]
REFUSAL = "The address is private or link-local, and not in FORGETD_WEBHOOK_NETWORKS"
_NAT64 = IPv6Network("64:ff9b::/96")


def is_allowed(text: str, networks: Networks) -> bool:
    address = _unwrapped(ip_address(text))
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)
    return is_public or any(address in network for network in networks)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address may be a way to reach an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
