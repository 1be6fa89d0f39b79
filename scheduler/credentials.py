"""Credentials, stored encrypted, and the rule for which node gets which."""

from ..engine.workflow import Node
from ..nodes.errors import NodeError
from ..nodes.secrets import Secrets
from ..nodes.values import JsonObject
from ..store.interface import Store
from .key import Key
from .writer import Writer


class Vault:
    """One for each process."""

    def __init__(self, store: Store, writer: Writer, key: Key) -> None:
        self._store = store
        self._writer = writer
        self._key = key


def missing_credential(store: Store | None, node: Node, kind: str) -> str | None:
    """What the operator must do before the node has its credential. None if it has it.

    It needs no key, and `store` is None where there is no database yet.
    """
    return f"a {kind} credential is missing"


class AttemptCredentials:
    """`nodes.host.Credentials` for one attempt."""

    def __init__(self, vault: Vault, secrets: Secrets) -> None:
        self._vault = vault
        self._secrets = secrets

    def get(self, node: Node, kind: str) -> JsonObject:
        raise NodeError(f"a {kind} credential is missing")

    async def update(self, node: Node, kind: str, fields: JsonObject) -> None:
        raise NodeError(f"a {kind} credential is missing")
