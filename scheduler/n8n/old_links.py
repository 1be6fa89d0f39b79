"""The resume URLs that n8n gave out. Each stands for the first link of the imported run.

n8n gives an execution one token for all its waits. Send and Wait does not use that token, but
signs each of its addresses with a secret of the instance. Only hashes of those are kept here.
"""

import hmac
from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct

from ...store.interface import Store
from ...store.records import Records


class OldLink(Struct, frozen=True, omit_defaults=True):
    run: str
    token_hash: str | None
    """None if the execution is from before n8n's links had tokens."""
    step: int | None = None
    """For Send and Wait: the one wait that it answers."""
    address: str | None = None
    """For Send and Wait: what was signed after the execution's id, such as `NODE?approved=true`."""
    barred: tuple[str, ...] = ()
    """The ids of the Send and Wait nodes, which the execution's token does not answer."""

    def admits(self, token: str, suffix: Sequence[str], query: str) -> bool:
        path = "/".join(suffix)
        if path in self.barred or self.address not in (None, f"{path}?{query}"):
            return False
        return self.token_hash is None or hmac.compare_digest(self.token_hash, hash_of(token))


OLD_LINKS = Records("n8n links", list[OldLink])
"""By the id of n8n's execution. Several instances may each have had one with that id."""


def old_links(store: Store, execution_id: str) -> list[OldLink]:
    is_number = execution_id.isascii() and execution_id.isdigit()
    return (is_number and OLD_LINKS.get(store, execution_id)) or []


def hash_of(token: str) -> str:
    return sha256(token.encode(errors="surrogatepass")).hexdigest()
