"""Where a request may go. Nothing here opens a socket."""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from ada_url import URL, HostType

from ..sdk.errors import NodeError

MAX_CACHED_LENGTH = 2048

_HOLDING_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("::/96"), IPv6Network("64:ff9b::/96"))
"""Mapped, compatible and NAT64 addresses, which lead to the IPv4 address in their last bits."""

_EC2_METADATA = IPv6Address("fd00:ec2::254")
"""Not in a link-local range, but it serves what those ranges are refused for."""


@lru_cache(maxsize=256)  # one request has its address checked several times
def refuse_link_local(address: str) -> None:
    """Cloud machines hand out their own keys on link-local addresses."""
    ip = ip_address(address.partition("%")[0])
    if any(ip in network for network in _HOLDING_IPV4):
        ip = IPv4Address(ip.packed[-4:])
    if ip.is_link_local or ip == _EC2_METADATA:
        raise NodeError(f"Requests to the link-local address {ip} are not allowed")


def parse_url(text: str, base: str | None = None) -> URL:
    """Reads a URL as browsers and Node do, which gives each address a single spelling."""
    try:
        url = URL(text, base)
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        raise NodeError(f"{text!r} is not a URL that begins with http:// or https://")
    if url.host_type != HostType.DEFAULT:
        refuse_link_local(url.hostname.strip("[]"))
    if "#" in text:
        url.hash = ""
    return url


def href_of(text: str) -> str:
    """That spelling. A node asks for it before a call is logged, and again when it is sent."""
    return _recent_href(text) if len(text) <= MAX_CACHED_LENGTH else parse_url(text).href


@lru_cache(maxsize=1024)
def _recent_href(text: str) -> str:
    return parse_url(text).href


def is_among(url: URL, domains: Sequence[str]) -> bool:
    """`*.example.com` stands for the subdomains, and not for example.com itself."""
    host = url.hostname.removesuffix(".")
    listed = (each.lower().removesuffix(".") for each in domains)
    return any(
        host == each or (each.startswith("*.") and host.endswith(each[1:])) for each in listed
    )


def require_domain(url: URL, domains: Sequence[str] | None) -> None:
    if domains is None or is_among(url, domains):
        return
    raise NodeError(
        f"The credential may not be used with {url.hostname}",
        description=f"Its allowed domains are: {', '.join(domains) or 'none'}",
    )
