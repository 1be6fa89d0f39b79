import base64
import hashlib
import hmac
import string
import uuid
from collections.abc import Callable, Iterable
from typing import Literal

from ....engine.workflow import Node
from ...sdk.attachments import file_of, pieces_of
from ...sdk.context import Context
from ...sdk.conversion import describe
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Parameters, fixed_choice
from ...sdk.threads import MANY_BYTES, in_thread, in_thread_if
from ...sdk.values import Value, to_text

MAX_RANDOM_LENGTH = 65_536

CREDENTIAL = "crypto"

Algorithm = Literal["MD5", "SHA1", "SHA256", "SHA384", "SHA512", "SHA3-256", "SHA3-384", "SHA3-512"]
Cipher = Literal["aes-256-gcm", "aes-192-gcm", "aes-128-gcm", "chacha20-poly1305"]

_ALPHABETS = {
    "hex": "0123456789abcdef",
    "base64": string.ascii_letters + string.digits,
    "ascii": "".join(map(chr, range(128))),
}
_CHARACTERS_OF_BYTES = {
    kind: (alphabet.encode() * 256)[:256] for kind, alphabet in _ALPHABETS.items()
}


class Action(Fields, frozen=True):
    data_property_name: str = "data"


class Generate(Action, frozen=True):
    encoding_type: Literal["uuid", "hex", "base64", "ascii"] = "uuid"
    string_length: int = 32


class OnText(Action, frozen=True):
    value: Value = ""

    @property
    def text(self) -> str:
        if not isinstance(self.value, str):
            raise NodeError(f"The value must be text, not {describe(self.value)}")
        return self.value


class Encoded(OnText, frozen=True):
    encoding: Literal["hex", "base64"] = "hex"

    def encode(self, data: bytes) -> str:
        return data.hex() if self.encoding == "hex" else base64.b64encode(data).decode()


class Hash(Encoded, frozen=True):
    type: Algorithm | None = None
    binary_data: bool = False
    binary_property_name: str = "data"


class Hmac(Hash, frozen=True):
    secret: str = ""


class Sign(Encoded, frozen=True):
    algorithm: str = ""
    private_key: str = ""


class Encrypt(OnText, frozen=True):
    mode: Literal["symmetric", "asymmetric"] = "symmetric"
    cipher: Cipher = "aes-256-gcm"


class Decrypt(Encrypt, frozen=True):
    pass


_ACTIONS: dict[str, type[Action]] = {
    "generate": Generate,
    "hash": Hash,
    "hmac": Hmac,
    "sign": Sign,
    "encrypt": Encrypt,
    "decrypt": Decrypt,
}


class Crypto(NodeType):
    """Hashes, signs, encrypts or decrypts a value, or makes a random string. Version 2 takes its
    keys from a `crypto` credential."""

    title = "Crypto"
    versions = (1, 2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._action = fixed_choice(node.parameters, "action", "hash", _ACTIONS)
        # The others need a credential, or already do their work in a thread.
        self.only_computes = self._action in ("generate", "hash") or (
            self._action == "hmac" and node.version < 2
        )
        self._parameters = Parameters(_ACTIONS[self._action], node.parameters)
        reads_file = self._action in ("hash", "hmac") and node.parameters.get("binaryData")
        value = () if reads_file or self._action == "generate" else ("value",)
        secret = ("secret",) if self._action == "hmac" and node.version < 2 else ()
        self.required_fields = (*value, *secret)

    def needs(self) -> Iterable[Need]:
        if self.node.version >= 2 and self._action not in ("hash", "generate"):
            yield Need("credential", CREDENTIAL)
        yield from super().needs()

    async def run(self, context: Context) -> Outputs:
        async def handle(_: int, item: Item, action: Action) -> list[Item]:
            item.json[action.data_property_name] = await self._result(context, item, action)
            return [item]

        return [await each_item(context, self._parameters, handle, self._error_item)]

    def _error_item(self, index: int, _: Item, error: NodeError) -> Item:
        described = error.message if self.node.version < 2 else {"message": error.message}
        return Item({"error": described}, index)

    async def _result(self, context: Context, item: Item, action: Action) -> str:
        if isinstance(action, Generate):
            return _random_text(action, context.host.random_bytes)
        if isinstance(action, Hash):
            return action.encode(await self._digest(context, item, action))

        from . import crypto_keys

        if isinstance(action, Sign):
            key = self._key(context, "signPrivateKey", action.private_key)
            signature = await in_thread(
                crypto_keys.sign, action.text.encode(), key, action.algorithm
            )
            return action.encode(signature)
        assert isinstance(action, Encrypt)
        opening = isinstance(action, Decrypt)
        if action.mode == "symmetric":
            passphrase = self._key(context, "encryptionPassphrase")
            convert = crypto_keys.decrypt if opening else crypto_keys.encrypt
            return await in_thread(convert, action.text, passphrase, action.cipher)
        key = self._key(context, "encryptionPrivateKey" if opening else "encryptionPublicKey")
        convert = crypto_keys.decrypt_rsa if opening else crypto_keys.encrypt_rsa
        return await in_thread(convert, action.text, key)

    async def _digest(self, context: Context, item: Item, action: Hash) -> bytes:
        algorithm = action.type or ("MD5" if self.node.version < 2 else "SHA256")
        name = algorithm.lower().replace("-", "_")
        if isinstance(action, Hmac):
            secret = self._key(context, "hmacSecret", action.secret)
            hasher = hmac.new(secret.encode(), digestmod=name)
        else:
            hasher = hashlib.new(name)
        if action.binary_data:
            file = file_of(item, action.binary_property_name)
            async for piece in pieces_of(context.run.payloads, file.payload, file.size):
                hasher.update(piece)
            item.binary = None
        else:
            await in_thread_if(len(action.text) > MANY_BYTES, _feed, hasher.update, action.text)
        return hasher.digest()

    def _key(self, context: Context, field: str, parameter: str = "") -> str:
        """Version 1 has its keys in its parameters."""
        if self.node.version < 2:
            return parameter
        if not (key := context.host.credentials.get(self.node, CREDENTIAL).get(field)):
            raise NodeError(f"The {CREDENTIAL} credential has no {field}")
        return to_text(key)


def _feed(update: Callable[[bytes], None], text: str) -> None:
    for start in range(0, len(text), MANY_BYTES):
        update(text[start : start + MANY_BYTES].encode())


def _random_text(action: Generate, draw: Callable[[int], bytes]) -> str:
    if action.encoding_type == "uuid":
        return str(uuid.UUID(bytes=draw(16), version=4))
    if not 0 <= action.string_length <= MAX_RANDOM_LENGTH:
        raise NodeError(f"The length must be from 0 to {MAX_RANDOM_LENGTH:,}")
    table, text = _CHARACTERS_OF_BYTES[action.encoding_type], b""
    # The last few bytes would make some characters likelier than others.
    uneven = bytes(range(256 - 256 % len(_ALPHABETS[action.encoding_type]), 256))
    while len(text) < action.string_length:
        text += draw(action.string_length).translate(table, uneven)
    return text[: action.string_length].decode()
