"""The stages of one request: what is sent first, and where each redirect leads. No I/O."""

from urllib.parse import unquote, unquote_plus

from ada_url import URL
from msgspec import Struct, structs

from ..sdk.values import JsonObject
from .addresses import href_of, parse_url, require_domain
from .encoding import basic_token, headers_from, url_encoded, with_body_fields
from .messages import Request, Signature

_ORIGIN_HEADERS = ("authorization", "cookie", "host", "proxy-authorization")
"""Set by a workflow for the origin that it names, and for no other."""

FRAMING_HEADERS = ("accept-encoding", "content-length", "transfer-encoding")
"""The client's own to set: they must agree with what it sends and can decode."""


class Hop(Struct, frozen=True):
    """One stage of a request, before its credential is added."""

    request: Request
    signed: bool
    """Whether the credential goes with it. Once it has been left behind, it stays behind."""
    carries_body: bool = True


def first_hop(request: Request) -> Hop:
    href = href_of(request.url)
    if request.query or href.endswith("?"):
        url = URL(href)
        _set_query(url, [url.search[1:], url_encoded(request.query, request.arrays)])
        href = url.href
    return Hop(_without(structs.replace(request, url=href, query={}), FRAMING_HEADERS), True)


def next_hop(hop: Hop, status: int, location: str) -> Hop:
    here = parse_url(hop.request.url)
    there = parse_url(location, here.href)
    request = structs.replace(hop.request, url=there.href)
    signed, carries_body = hop.signed, hop.carries_body
    if there.origin != here.origin and not request.credentials_follow_redirects:
        request, signed = _without(request, _ORIGIN_HEADERS), False
    elif there.origin != here.origin:
        request = _without(request, ("host",))
    elif not (there.username or there.password):
        there.username, there.password = here.username, here.password
        request = structs.replace(request, url=there.href)
    if (status in (301, 302) and request.method == "POST") or (
        status == 303 and request.method not in ("GET", "HEAD")
    ):
        request = structs.replace(request, method="GET", body=None)
        request, carries_body = _without(request, ("content-type", "idempotency-key")), False
    return Hop(request, signed, carries_body)


def outgoing(hop: Hop, signature: Signature) -> Request:
    """What is sent for that hop, credential and all."""
    request, headers = hop.request, dict(hop.request.headers)
    href = request.url
    if "@" in href or signature.query or signature.domains is not None:
        url = parse_url(href)
        require_domain(url, signature.domains)
        if url.username or url.password:
            login = map(unquote, (url.username, url.password))
            headers["Authorization"] = f"Basic {basic_token(*login)}"
            url.username = url.password = ""
        if signature.query:
            _sign_query(url, signature.query, hop.signed)
        href = url.href
    if hop.signed:
        headers |= signature.headers
        if hop.carries_body:
            request = with_body_fields(request, signature.body)
    return structs.replace(request, url=href, headers=headers_from(headers))


def _sign_query(url: URL, fields: JsonObject, is_signed: bool) -> None:
    """Servers repeat the query in redirects and in links to the next page. There the key must not
    reach another origin, nor be sent twice."""
    pairs = url.search[1:].split("&")
    kept = [pair for pair in pairs if unquote_plus(pair.split("=")[0]) not in fields]
    _set_query(url, [*kept, url_encoded(fields) if is_signed else ""])


def _set_query(url: URL, pieces: list[str]) -> None:
    query = "&".join(filter(None, pieces))
    url.search = query and f"?{query}"


def _without(request: Request, names: tuple[str, ...]) -> Request:
    kept = {name: value for name, value in request.headers.items() if name.lower() not in names}
    return structs.replace(request, headers=kept)
