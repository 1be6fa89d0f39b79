"""A credential's allowed domains also hold for a copy of its secret that a server has echoed."""

from collections.abc import Iterable, Iterator

import msgspec
from ada_url import URL

from ...engine.data import Digest
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..secrets import Known, Secrets
from .addresses import is_among
from .messages import BytesBody, Request, Response


def confine_echoes(
    sent: Request, response: Response, domains: list[str], payloads: Payloads
) -> None:
    """It must come before the reply is stored, since a seal lists where its secrets may go."""
    secrets = payloads.secrets
    echoed = {*secrets.found_in(msgspec.json.encode(response.head))}
    for window in _windows(response.pieces(), secrets):
        echoed.update(secrets.found_in(window))
    if not echoed:
        return
    given = {*secrets.found_in(_all_but_files(sent))}
    for file in sent.files:
        for window in _windows(payloads.stream(file.payload), secrets):
            given.update(secrets.found_in(window))
    secrets.learn(dict.fromkeys(echoed & given, domains))


def inspect_request(sent: Request, payloads: Payloads) -> dict[Digest, int]:
    """Refuses one that holds a secret which may not go to its host. Gives the sizes of its files.

    Each file is read through even if no such secret is known, since reading may make one known.
    """
    secrets, sizes = payloads.secrets, dict[Digest, int]()

    def pieces_of(digest: Digest) -> Iterator[bytes]:
        sizes[digest] = 0
        for piece in payloads.stream(digest):
            sizes[digest] += len(piece)
            if secrets.has_confined:
                yield piece

    for file in sent.files:
        for window in _windows(pieces_of(file.payload), secrets):
            _refuse_strays(sent, secrets.found_in(window))
    if secrets.has_confined:
        _refuse_strays(sent, secrets.found_in(_all_but_files(sent)))
    return sizes


def _refuse_strays(sent: Request, found: Known) -> None:
    for domains in found.values():
        if domains is not None and not is_among(url := URL(sent.url), domains):
            raise NodeError(
                f"The request to {url.hostname} holds the secret of a credential that may not be "
                "used with that host",
                description=f"Its allowed domains are: {', '.join(domains)}",
            )


def require_no_confined_secret(sent: object, secrets: Secrets) -> None:
    """For what a driver sends, whose way stepfold cannot follow."""
    if secrets.has_confined and any(secrets.found_in(msgspec.json.encode(sent)).values()):
        raise NodeError("The node would send the secret of a credential that has allowed domains")


def _all_but_files(request: Request) -> bytes:
    head, body = msgspec.json.encode([request.url, request.headers]), request.body
    return head + (body.data if isinstance(body, BytesBody) else msgspec.json.encode(body))


def _windows(pieces: Iterable[bytes], secrets: Secrets) -> Iterator[bytes]:
    """Each piece after the end of the one before, so that a secret in both is whole in one."""
    before = b""
    for piece in pieces:
        window = before and before[max(len(before) - secrets.longest_spelling, 0) :]
        yield (before := window + piece)
