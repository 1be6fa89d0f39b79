"""Credentials, stored encrypted, and the rule for which node gets which."""

import asyncio
import secrets
from collections.abc import Generator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.workflow import Node, Workflow
from ...nodes.hosted.index import options_of
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.values import JsonObject
from ...nodes.secrets import Secrets
from ...store.interface import Store
from ...store.records import Records
from ...store.rows import Change, Write
from ..conflicts import retry_conflicts
from ..turns import Turns
from ..writer import PATIENCE_S, Writer, outlast_outages
from .key import Key

KEY_PURPOSE = "credentials"
NONCE_BYTES = 12

SECRETS_CACHED_MS = 1000
"""A node that uses a credential reads it afresh in any case."""

RENEWAL_TURN_MS = 120_000
"""Twice the time that a token server is given."""

_LOST_KEY = (
    "Give its key with --key-file, or if that is lost, delete the credential and add it anew"
)


class Label(Struct, frozen=True):
    """What is known of a credential without the key, and what a node asks for."""

    id: str
    name: str
    type: str

    def __str__(self) -> str:
        return f"{self.type} credential {self.name!r}" + (f" (id {self.id})" if self.id else "")


class _Sealed(Struct, frozen=True):
    label: Label
    nonce: bytes
    fields: bytes


CREDENTIALS = Records("credentials", _Sealed)
"""By the credential's id."""

BINDINGS = Records("credential bindings", str)
"""By what a node asks for, the id of the credential that it gets."""


_encode = msgspec.json.encode


def binding_name(wanted: Label) -> str:
    return _encode(wanted).decode()


def labels(store: Store) -> list[Label]:
    found = (sealed.label for sealed in CREDENTIALS.all(store).values())
    return sorted(found, key=lambda label: (label.name, label.id))


def wanted_by(node: Node, kind: str) -> Label:
    """Published workflows often name no credential. Then the node's own id and name stand in."""
    if reference := node.credentials.get(kind):
        return Label(reference.id or "", reference.name, kind)
    # A name such as "HTTP Request" would not tell this node from a stranger's.
    return Label(node.id or sha256(_encode(node.parameters)).hexdigest()[:16], node.name, kind)


def _granted(store: Store, wanted: Label) -> Label | None:
    """Workflow files come from strangers, so a name or an id alone is not enough."""
    binding = BINDINGS.get(store, binding_name(wanted))
    sealed = CREDENTIALS.get(store, binding or wanted.id)
    label = sealed.label if sealed else None
    return label if label == wanted or (binding and label and label.type == wanted.type) else None


def missing_credential(store: Store | None, node: Node, kind: str) -> str | None:
    """What the operator must do before the node has its credential. None if it has it.

    It needs no key, and `store` is None where there is no database yet.
    """
    return None if store and _granted(store, wanted_by(node, kind)) else _remedy(node, kind)


def _remedy(node: Node, kind: str) -> str:
    if kind not in node.credentials:
        return f"it names no {kind} credential. Give it one with `stepfold credentials bind`"
    return (
        f"the {wanted_by(node, kind)} is missing. Add it with `stepfold credentials import` or "
        "`set`, or give the node another with `stepfold credentials bind`"
    )


class Vault:
    """One for each process. Its methods raise `Refusal` for what cannot be done."""

    def __init__(self, store: Store, writer: Writer, key: Key) -> None:
        self._store = store
        self._writer = writer
        self._key = key
        self._recent: dict[str, Secrets] = {}
        self._recent_since: Millis = 0

    def granted(self, node: Node, kind: str) -> Label:
        if label := _granted(self._store, wanted_by(node, kind)):
            return label
        raise Refusal(f"node {node.name!r}: {_remedy(node, kind)}")

    def fields(self, label: Label) -> JsonObject:
        return self._open(label)[0]

    def secrets_for(self, workflow_hash: str, workflow: Workflow, now: Millis) -> Secrets:
        """Those of all the credentials that its nodes would get, as far as they can be opened.

        A secret may come in as data before any node has used it, as in a service's callback.
        """
        if not 0 <= now - self._recent_since <= SECRETS_CACHED_MS:
            self._recent, self._recent_since = {}, now
        if workflow_hash not in self._recent:
            self._recent[workflow_hash] = self._read_secrets(workflow)
        return self._recent[workflow_hash]

    def _read_secrets(self, workflow: Workflow) -> Secrets:
        known = Secrets()
        for node in workflow.nodes.values():
            for kind in node.credentials:
                with suppress(Refusal):
                    known.add_credential(self.fields(self.granted(node, kind)))
                    known.spare(options_of(kind))
        return known

    async def put(self, credentials: Mapping[Label, JsonObject]) -> None:
        """All or none. Each replaces any credential that has its id."""
        await self._writer.write(Write(changes=self.adding(credentials)))

    def adding(
        self, credentials: Mapping[Label, JsonObject], version: int | None = None
    ) -> list[Change]:
        replaced = {label.id for label in credentials}
        # One that stays must open, or no single key would open them all.
        if kept := [label for label in labels(self._store) if label.id not in replaced]:
            self._open(kept[0])
        return [
            CREDENTIALS.put(label.id, self._seal(label, fields), version)
            for label, fields in credentials.items()
        ]

    async def update(self, label: Label, changed: JsonObject) -> None:
        """Keeps the other fields, also those that another process changes meanwhile.

        A store that is busy or down is waited for, since this may be the only copy of a token.
        """

        async def attempt() -> None:
            fields, version = self._open(label)
            change = CREDENTIALS.put(label.id, self._seal(label, fields | changed), version)
            # A writer that is being closed drops what it holds, and never answers.
            async with asyncio.timeout(2 * PATIENCE_S):
                await self._writer.write(Write(changes=[change]))

        await outlast_outages(lambda: retry_conflicts(f"the {label}", attempt))

    def _seal(self, label: Label, fields: JsonObject) -> _Sealed:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        # The label is authenticated too, so the fields cannot be moved under another one.
        nonce = secrets.token_bytes(NONCE_BYTES)
        cipher = AESGCM(self._key.derive(KEY_PURPOSE))
        return _Sealed(label, nonce, cipher.encrypt(nonce, _encode(fields), _encode(label)))

    def _open(self, label: Label) -> tuple[JsonObject, int]:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        sealed, version = CREDENTIALS.read(self._store, label.id)
        if sealed is None:
            raise Refusal(f"the {label} has been deleted")
        if not self._key.exists():
            raise Refusal(f"the {label} needs the missing key file {self._key.path}. {_LOST_KEY}")
        cipher = AESGCM(self._key.derive(KEY_PURPOSE))
        try:
            plain = cipher.decrypt(sealed.nonce, sealed.fields, _encode(label))
        except InvalidTag:
            raise Refusal(
                f"the {label} does not open with the key in {self._key.path}. {_LOST_KEY}"
            ) from None
        return msgspec.json.decode(plain), version


class AttemptCredentials:
    """`nodes.sdk.host.Credentials` for one attempt."""

    def __init__(self, vault: Vault, turns: Turns, secrets: Secrets) -> None:
        self._vault = vault
        self._turns = turns
        self._secrets = secrets
        self._given: dict[tuple[str, str], Label] = {}
        """By a node's name and a type, the credential that the node last got."""

    def get(self, node: Node, kind: str) -> JsonObject:
        with _failing_the_node():
            label = self._given[node.name, kind] = self._vault.granted(node, kind)
            fields = self._vault.fields(label)
        self._secrets.add_credential(fields)
        return fields

    async def update(self, node: Node, kind: str, fields: JsonObject) -> None:
        """A token belongs to the credential that it came from, whatever is bound by now."""
        try:
            with _failing_the_node():
                label = self._given.get((node.name, kind)) or self._vault.granted(node, kind)
                await self._vault.update(label, fields)
        finally:
            self._secrets.add_credential(fields)  # this takes time, so the token is stored first

    def renewing(self, node: Node, kind: str) -> AbstractAsyncContextManager[None]:
        with _failing_the_node():
            name = f"renewal/{self._vault.granted(node, kind).id}"
            return self._turns.in_every_process(name, RENEWAL_TURN_MS)


@contextmanager
def _failing_the_node() -> Generator[None]:
    try:
        yield
    except Refusal as refusal:
        raise NodeError(str(refusal)) from None
