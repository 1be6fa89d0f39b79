"""The one secret that is kept outside the database. Every other key is derived from it."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from ...engine.errors import Refusal
from ...store.interface import Conflict, Store, write_now
from ...store.records import ABSENT, Records
from ...store.rows import Write
from ...store.syncing import sync_folder

MIN_KEY_LENGTH = 32
KEY_FACTS = Records("key", bytes)


class Key:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._secret: bytes | None = None

    def exists(self) -> bool:
        return self.path.exists()

    def derive(self, purpose: str) -> bytes:
        """32 bytes for that purpose alone. The key file is made on first use."""
        if self._secret is None:
            self._secret = self._load()
        return hmac.digest(self._secret, purpose.encode(), "sha256")

    def _load(self) -> bytes:
        try:
            if not self.exists():
                self._create()
            secret = self.path.read_bytes().strip()
        except OSError as error:
            raise Refusal(f"cannot use the key file {self.path}: {error.strerror}") from None
        if len(secret) < MIN_KEY_LENGTH:
            raise Refusal(f"the key in {self.path} is shorter than {MIN_KEY_LENGTH} characters")
        return secret

    def _create(self) -> None:
        # Linked into place whole, so that two processes that start together agree on one key.
        with tempfile.NamedTemporaryFile(dir=self.path.parent) as draft:
            draft.write(secrets.token_hex(32).encode() + b"\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, self.path)
        sync_folder(self.path.parent)


def agree_on(key: Key, store: Store) -> None:
    """The store remembers the first key that it is used with, and any other is refused."""
    if KEY_FACTS.get(store, "fingerprint") is None:
        with suppress(OSError):  # making the file will fail too, and say why
            key.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        first = KEY_FACTS.put("fingerprint", key.derive("fingerprint"), ABSENT)
        with suppress(Conflict):  # another process was first
            write_now(store, Write(changes=[first]))
    known = KEY_FACTS.get(store, "fingerprint")
    if not (known and key.exists() and known == key.derive("fingerprint")):
        fault = "is another" if key.exists() else "does not exist"
        raise Refusal(
            f"this database has a key, and {key.path} {fault}. Copy the key file that the "
            "other processes use, and name it with --key-file or STEPFOLD_KEY_FILE "
            "(in Python, key_file)"
        )
