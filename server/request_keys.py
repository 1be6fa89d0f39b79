"""The key of a run that a request with an Idempotency-Key has started, and how it is masked.

Whoever repeats that request gets the run's reply, which may hold a resume link. So the caller's
part of the key is kept from those who may not see such links.
"""

import re

from .routes import TRIGGER_ROOTS

_ADDRESS = rf"[A-Z]+ /(?:{'|'.join(TRIGGER_ROOTS)})/\S* "
_KEY = re.compile(rf"({_ADDRESS})(.+)", re.DOTALL)
_KEY_AS_PAYLOAD = re.compile(rf'\A("{_ADDRESS})(.+)(?="\Z)'.encode(), re.DOTALL)
# The quotes are escaped where a workflow has made the headers into text, or the key has its own.
_HEADER = re.compile(rb'(idempotency-key\\*": ?\\*"(?:\\+")?)([^"\\]+)')


def key_of_request(method: str, path: str, idempotency_key: str) -> str:
    """With its address, a key cannot fetch what another trigger of the workflow has answered."""
    return f"{method} {path} {idempotency_key}"


def masked_key(key: str) -> str:
    """A key that has not come from a request is left as it is."""
    match = _KEY.fullmatch(key)
    return match[1] + "*" * len(match[2]) if match else key


def without_request_keys(data: bytes) -> bytes:
    """It keeps its length, so that a file keeps its size."""
    return _HEADER.sub(_masked, _KEY_AS_PAYLOAD.sub(_masked, data))


def _masked(match: re.Match[bytes]) -> bytes:
    return match[1] + b"*" * len(match[2])
