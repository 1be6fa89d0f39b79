"""n8n's encryption key, and the keys and credentials that it protects."""

import hashlib
import os
from base64 import b64decode
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.padding import PKCS7

from ....engine.errors import Refusal
from .database import Database, Row

_GCM = "aes-256-gcm"


class Keys:
    def __init__(self, database: Database, key: str | None) -> None:
        self._database = database
        self._given = key

    def decrypt(self, text: str) -> str:
        """A text names its key before a colon, if n8n has rotated its keys."""
        key_id, _, encrypted = text.rpartition(":")
        if not key_id:
            return _decrypt(encrypted, self._key, is_gcm=False)
        row = self._database.row("deployment_key", "id", key_id)
        if row is None:
            raise Refusal(f"n8n's database lacks the key {key_id}")
        return _decrypt(encrypted, self._unwrap(row), is_gcm=row["algorithm"] == _GCM)

    @cached_property
    def signing_secret(self) -> str:
        """What signs the links of Send and Wait. n8n's environment may have given it one."""
        if given := os.environ.get("N8N_HMAC_SIGNATURE_SECRET"):
            return given
        where = "WHERE type = 'signing.hmac' AND status = 'active'"
        row = next(iter(self._database.rows("deployment_key", where)), None)
        if row is None:
            return hashlib.sha256(f"hmac-signature:{self._key}".encode()).hexdigest()
        return self._unwrap(row) if row["algorithm"] else row["value"]

    @property
    def _key(self) -> str:
        if not self._given:
            raise Refusal(
                "n8n's encryption key is needed, and cannot be read from the file `config` of "
                "its data folder. Name that folder with --folder, or set N8N_ENCRYPTION_KEY"
            )
        return self._given

    def _unwrap(self, row: Row) -> str:
        return _decrypt(row["value"], hashlib.sha256(self._key.encode()).hexdigest(), is_gcm=True)


def _decrypt(text: str, key: str, *, is_gcm: bool) -> str:
    try:
        return (_open_gcm if is_gcm else _open_cbc)(b64decode(text), key).decode()
    except (InvalidTag, ValueError):
        raise Refusal("the encryption key is not the one that n8n encrypted it with") from None


def _open_gcm(data: bytes, key: str) -> bytes:
    """One byte for the version, a salt, the tag, and then the rest."""
    salt, tag, body = data[1:33], data[33:49], data[49:]
    derived = HKDF(SHA256(), 44, salt, b"n8n-encryption-v1").derive(bytes.fromhex(key))
    return AESGCM(derived[:32]).decrypt(derived[32:], body + tag, None)


def _open_cbc(data: bytes, key: str) -> bytes:
    """OpenSSL's salted form, whose key and IV come from rounds of MD5."""
    password = key.encode("utf-16-le")[::2] + data[8:16]  # n8n takes each character's low byte
    derived = b""
    while len(derived) < 48:
        derived += hashlib.md5(derived[-16:] + password, usedforsecurity=False).digest()
    cipher = Cipher(algorithms.AES(derived[:32]), modes.CBC(derived[32:])).decryptor()
    padding = PKCS7(128).unpadder()
    return padding.update(cipher.update(data[16:]) + cipher.finalize()) + padding.finalize()
