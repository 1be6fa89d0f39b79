"""Where a run stands in a trace, in the terms of W3C Trace Context."""

import re
from hashlib import sha256

from ...store.rows import Identity

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}(-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2})(-.*)?")


def kept_of(traceparent: str | None) -> str | None:
    """Only the ids and the flags, since no event may hold a caller's own text."""
    match = _TRACEPARENT.fullmatch(traceparent or "")
    return match and f"00{match[1]}"


def trace_id_of(identity: Identity) -> int:
    """For a run that has no caller. Its retries and forks have its salt, and so its trace."""
    return int.from_bytes(sha256(identity.salt + b"trace").digest()[:16])


def span_id_of(run_id: str, name: object) -> int:
    return int.from_bytes(sha256(f"{run_id} {name}".encode()).digest()[:8])
