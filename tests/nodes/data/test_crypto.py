import base64
import hashlib
import hmac
import re

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from stepfold.nodes.builtin.data import crypto_keys
from stepfold.nodes.sdk.errors import NodeError
from support import chain, code, node, run, run_node


def result(version=1, **parameters):
    return run_node(node("Crypto", "crypto", version, parameters)).json()[0]["data"]


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 1024)


def private_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def test_each_version_has_its_own_default_hash():
    assert result(1, value="é") == hashlib.md5("é".encode()).hexdigest()
    assert result(2, value="é") == hashlib.sha256("é".encode()).hexdigest()


def test_an_hmac_in_base64():
    made = result(action="hmac", type="SHA3-256", value="a", secret="key", encoding="base64")
    assert base64.b64decode(made) == hmac.digest(b"key", b"a", "sha3_256")


def test_the_hash_of_a_file():
    making = code("File", "return { json: {}, binary: { data: { data: btoa('hi') } } }")
    finished = run(chain(making, node("Crypto", "crypto", 1, {"binaryData": True})))
    assert finished.json() == [{"data": hashlib.md5(b"hi").hexdigest()}]


def test_a_value_that_is_not_text_fails():
    assert "must be text" in run_node(node("Crypto", "crypto", 1, {"value": "={{ 5 }}"})).error


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [("uuid", r"[0-9a-f-]{36}"), ("hex", r"[0-9a-f]{9}"), ("base64", r"[0-9A-Za-z]{9}")],
)
def test_random_text(kind, pattern):
    assert re.fullmatch(pattern, result(action="generate", encodingType=kind, stringLength=9))


def test_a_signature_verifies(key):
    made = result(action="sign", value="a", algorithm="RSA-SHA256", privateKey=private_pem(key))
    assert bytes.fromhex(made) == key.sign(b"a", padding.PKCS1v15(), hashes.SHA256())


def test_only_its_passphrase_opens_what_is_encrypted():
    sealed = crypto_keys.encrypt("é", "right", "aes-256-gcm")
    assert crypto_keys.decrypt(sealed, "right", "aes-256-gcm") == "é"
    with pytest.raises(NodeError, match="another key"):
        crypto_keys.decrypt(sealed, "wrong", "aes-256-gcm")


def test_the_private_key_opens_what_the_public_key_encrypted(key):
    public = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    sealed = crypto_keys.encrypt_rsa("é", public.decode())
    assert crypto_keys.decrypt_rsa(sealed, private_pem(key)) == "é"
