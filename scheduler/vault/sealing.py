"""Keeps secrets out of the database without keeping them from the run.

Data in which a known secret is found is stored sealed: masked for readers, and encrypted for nodes.
The encrypted part also lists the secrets that were found. So whoever opens it comes to know them,
and seals whatever they are copied into, also after a crash, in another run, or once the credential
has changed.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from ...engine.errors import Refusal
from ...nodes.sdk.errors import UnavailableError
from ...nodes.secrets import Known, Secrets
from ...runs import sealed
from ...store.rows import OWN_MARKS
from .key import Key

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_decode = msgspec.msgpack.Decoder(tuple[dict[str, list[str] | None], bytes]).decode


class KeyNeeded(UnavailableError, Refusal):
    """A run is held for it, since it must not go on with masks in place of its data."""

    def __init__(self) -> None:
        super().__init__("the key file with which the secrets in its data were encrypted")


class Sealer:
    def __init__(
        self, key: Key, common: Secrets | None = None, expected: Callable[[], Secrets] | None = None
    ) -> None:
        """`common` are the secrets that the process has seen in what all workflows share.
        `expected` gives those that the run may come upon, and is asked when first needed."""
        self._expected = expected
        self._key = key
        self._common = common
        self._is_for_common_state = False
        self._secrets = Secrets()

    @property
    def secrets(self) -> Secrets:
        if self._expected:
            self._secrets.include(self._expected())
            self._expected = None
        return self._secrets

    def for_common_state(self) -> "Sealer":
        """Vectors are cached, so a run may be handed what another run has opened."""
        if self._common is None:
            return self
        self.secrets.inherit(self._common)
        twin = copy(self)
        twin._is_for_common_state = True
        return twin

    def seal(self, data: bytes, masked: Callable[[], bytes], *, always: bool = False) -> bytes:
        """`masked` is asked for only if the data holds a secret, or `always`."""
        found: Known = self.secrets.found_in(data) if self.secrets else {}
        shown = masked() if found or always else data
        # A user's file may begin with one of our marks, and must come back as it was.
        if shown == data and not data.startswith(OWN_MARKS):
            return data
        self._note(found)
        encrypted = self._cipher.encrypt(msgspec.msgpack.encode((found, data)), None)
        return sealed.joined(b64encode(encrypted), shown)

    def open(self, stored: bytes) -> bytes:
        return self._opened(stored)[1] if stored.startswith(sealed.MARK) else stored

    def _opened(self, stored: bytes) -> tuple[Known, bytes]:
        from cryptography.exceptions import InvalidTag

        if not self._key.exists():
            raise KeyNeeded
        try:
            found, data = _decode(
                self._cipher.decrypt(b64decode(sealed.encrypted_part(stored)), None)
            )
        except (InvalidTag, ValueError):
            raise KeyNeeded from None
        self._note(found)
        return found, data

    def _note(self, found: Known) -> None:
        self.secrets.learn(found)
        if self._common is not None and self._is_for_common_state:
            self._common.learn(found)

    @cached_property
    def _cipher(self) -> "AESSIV":
        """It gives the same bytes for the same data, which is then stored once, as any other is."""
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(self._key.derive("sealed data"))


class CallersSealer(Sealer):
    """For the reply to a caller, who is not at one of the hosts that a secret is confined to."""

    def open(self, stored: bytes) -> bytes:
        if not stored.startswith(sealed.MARK):
            return stored
        found, data = self._opened(stored)
        is_confined = any(domains is not None for domains in found.values())
        return sealed.for_readers(stored) if is_confined else data
