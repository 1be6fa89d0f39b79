"""The Crypto node's signatures and ciphers. They are slow, so call them from a thread."""

import base64
import os
import re
from functools import lru_cache

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import dsa, ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ...sdk.errors import NodeError

_HASHES: dict[str, hashes.HashAlgorithm] = {
    algorithm.name: algorithm
    for algorithm in (
        hashes.MD5(),
        hashes.SHA1(),
        hashes.SHA224(),
        hashes.SHA256(),
        hashes.SHA384(),
        hashes.SHA512(),
        hashes.SHA512_224(),
        hashes.SHA512_256(),
        hashes.SHA3_224(),
        hashes.SHA3_256(),
        hashes.SHA3_384(),
        hashes.SHA3_512(),
    )
}
_AROUND_HASH_NAME = re.compile(r"^(rsa-|ssl3-|id-rsassa-pkcs1-v1_5-with-)|withrsa.*|(?<=sha1)-2$")
"""OpenSSL has many names for a hash, such as RSA-SHA256 and sha256WithRSAEncryption."""

_CIPHERS = {
    "aes-128-gcm": (AESGCM, 16),
    "aes-192-gcm": (AESGCM, 24),
    "aes-256-gcm": (AESGCM, 32),
    "chacha20-poly1305": (ChaCha20Poly1305, 32),
}

# What n8n encrypts is laid out as: format, salt, nonce, tag, ciphertext.
_FORMAT = b"\x01"
_SALT, _NONCE, _TAG = slice(1, 17), slice(17, 29), slice(29, 45)

_OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)

_UNREADABLE = "Cannot decrypt the value: it is damaged, or was made with another key or cipher"


def sign(data: bytes, pem: str, algorithm: str) -> bytes:
    digest = _HASHES.get(_AROUND_HASH_NAME.sub("", algorithm.lower()).replace("/", "-"))
    if digest is None:
        raise NodeError(f"Signing with the algorithm {algorithm!r} is not supported")
    key = _private_key(pem)
    try:
        if isinstance(key, rsa.RSAPrivateKey):
            return key.sign(data, padding.PKCS1v15(), digest)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return key.sign(data, ec.ECDSA(digest))
        if isinstance(key, dsa.DSAPrivateKey):
            return key.sign(data, digest)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise NodeError(f"Cannot sign with {algorithm}: {error}") from None
    raise NodeError("Signing needs an RSA, EC or DSA key")


def encrypt(text: str, passphrase: str, cipher: str) -> str:
    head = _FORMAT + os.urandom(_NONCE.stop - _SALT.start)
    sealed = _keyed(cipher, passphrase, head[_SALT]).encrypt(head[_NONCE], text.encode(), None)
    tag_at = len(sealed) - (_TAG.stop - _TAG.start)
    return base64.b64encode(head + sealed[tag_at:] + sealed[:tag_at]).decode()


def decrypt(text: str, passphrase: str, cipher: str) -> str:
    try:
        data = base64.b64decode(text)
        if len(data) < _TAG.stop or not data.startswith(_FORMAT):
            raise NodeError(_UNREADABLE)
        keyed = _keyed(cipher, passphrase, data[_SALT])
        plain = keyed.decrypt(data[_NONCE], data[_TAG.stop :] + data[_TAG], None)
    except (ValueError, InvalidTag):
        raise NodeError(_UNREADABLE) from None
    return plain.decode(errors="replace")


def encrypt_rsa(text: str, pem: str) -> str:
    try:
        key = serialization.load_pem_public_key(_with_line_breaks(pem))
    except (ValueError, UnsupportedAlgorithm):
        raise NodeError("The public key is not a key in PEM form") from None
    if not isinstance(key, rsa.RSAPublicKey):
        raise NodeError("Encrypting needs an RSA key")
    try:
        return base64.b64encode(key.encrypt(text.encode(), _OAEP)).decode()
    except ValueError:
        raise NodeError("The value is too long for the RSA key. Use a passphrase") from None


def decrypt_rsa(text: str, pem: str) -> str:
    key = _private_key(pem)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise NodeError("Decrypting needs an RSA key")
    try:
        return key.decrypt(base64.b64decode(text), _OAEP).decode(errors="replace")
    except ValueError:
        raise NodeError(_UNREADABLE) from None


def _keyed(cipher: str, passphrase: str, salt: bytes) -> AESGCM | ChaCha20Poly1305:
    kind, key_bytes = _CIPHERS[cipher]
    return kind(Scrypt(salt, key_bytes, n=2**16, r=8, p=1).derive(passphrase.encode()))


@lru_cache(maxsize=4)
def _private_key(pem: str) -> PrivateKeyTypes:
    """Cached, since checking an RSA key takes far longer than signing with it."""
    try:
        return serialization.load_pem_private_key(_with_line_breaks(pem), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise NodeError("The private key is not an unencrypted key in PEM form") from None


def _with_line_breaks(pem: str) -> bytes:
    """A key that was pasted from JSON has `\\n` for its line breaks."""
    return pem.replace("\\n", "\n").encode()
