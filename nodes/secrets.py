"""Keeps the secrets that an attempt has used out of what it stores."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from .values import JsonObject, is_array, is_object, to_text

MASK = "********"
MIN_SECRET_LENGTH = 8

TOKEN_FIELD = "oauthTokenData"

_SECRET_FIELD = re.compile(
    r"""(?! (?: user | username | userprincipalname | name | headername | .*email | clientid
    | accountname | accountsid | appname | businessaccountid | spaceid | tenant | tenantid
    | account | role | brokers | (?:user|app|application|account|project|workspace|organization)id
    | resourcename | database | db | schema | warehouse | region | .*scopes? | audience | resource
    | authentication | tokentype | granttype | clientcredentialtype | accept.* | contenttype
    | useragent | server | wordpresssite | .*host | .*hostname | .*origin | .*version | .*domains?
    | (?!.*webhook).*(?:ur[li]|endpoint)
    ) $ )""",
    re.VERBOSE,
)
"""Any field of a credential but these, so that an unknown type is safe too."""

_SECRET_IN_TOKEN = re.compile(r".*(?:token|secret|key|signature|code|jwt)$|.*webhook")
"""Servers send account names and ids with a token. Masking those would spoil ordinary replies."""

_JSON_FIELDS = ("json", "additionalBodyProperties", "template", "placeholderValues", "headers")
"""Fields that hold further fields, as JSON text."""

_AFTER_SCHEME = re.compile(r"[\w-]+ +(\S+)")
_TEXT_OR_MASKED_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?<![-\d.])([-\d.]*+\*[\d.*]*)')
_ESCAPE_LETTERS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_HTML_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


class Secrets:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._spared: set[str] = set()
        self._patterns: list[re.Pattern[bytes]] = []

    def add(self, secret: str) -> None:
        if len(secret) < MIN_SECRET_LENGTH or secret in self._secrets:
            return
        self._secrets.add(secret)
        self._compile()

    def spare(self, words: Iterable[str]) -> None:
        """They are no secrets, though a credential may hold them."""
        self._spared.update(words)
        self._compile()

    def _compile(self) -> None:
        # Longest first, or a secret inside another one would leave the rest of that one showing.
        ordered = sorted(self._secrets - self._spared, key=len, reverse=True)
        self._patterns = [pattern for each in ordered for pattern in _patterns_of(each)]

    def add_credential(self, fields: JsonObject) -> None:
        for secret in _secrets_in(fields, "", _SECRET_FIELD):
            self.add(secret)

    def mask(self, value: Any) -> Any:
        """A JSON value with each secret replaced."""
        if not self._patterns:
            return value
        if is_object(value):
            return {self.mask(key): self.mask(each) for key, each in value.items()}
        if is_array(value):
            return [self.mask(each) for each in value]
        if isinstance(value, str):
            return self.mask_bytes(_utf8(value)).decode(errors="surrogatepass")
        return value

    def mask_bytes(self, data: bytes) -> bytes:
        """The same for a file or a body, in which any text is UTF-8."""
        for pattern in self._patterns:
            data = pattern.sub(MASK.encode(), data)
        return data

    def unmask(self, masked: bytes, twin: bytes) -> bytes | None:
        """Puts back the secrets that `twin` has, in their order. None if it has another number."""
        either = b"|".join([*(each.pattern for each in self._patterns), re.escape(MASK.encode())])
        hidden, pieces = re.findall(either, twin), masked.split(MASK.encode())
        if len(pieces) != len(hidden) + 1:
            return None
        return b"".join(chain.from_iterable(zip(pieces, [*hidden, b""], strict=True)))

    def mask_json(self, data: bytes) -> bytes:
        """The same for JSON, which stays JSON: a number that held a secret becomes text."""
        masked = self.mask_bytes(data)
        if masked == data:
            return data
        return _TEXT_OR_MASKED_NUMBER.sub(lambda m: b'"%s"' % m[1] if m[1] else m[0], masked)


def _secrets_in(value: Any, field: str, is_secret: re.Pattern[str]) -> Iterator[str]:
    if is_object(value):
        for key, each in value.items():
            yield from _secrets_in(each, key, _SECRET_IN_TOKEN if key == TOKEN_FIELD else is_secret)
    elif is_array(value):
        for each in value:
            yield from _secrets_in(each, field, is_secret)
    elif is_secret.match(re.sub("[-_]", "", field.lower())):
        yield (text := to_text(value).strip())
        if header := _AFTER_SCHEME.fullmatch(text):
            yield header[1]
        if field in _JSON_FIELDS:
            with suppress(msgspec.DecodeError):
                yield from _secrets_in(msgspec.json.decode(text), "", is_secret)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=256)
def _patterns_of(secret: str) -> list[re.Pattern[bytes]]:
    """One pattern for each form: each begins with plain letters, which `re` finds quickly."""
    forms = dict.fromkeys([secret, *_base64_forms(_utf8(secret))])
    return [re.compile(_utf8("".join(map(_spellings, form)))) for form in forms]


def _base64_forms(data: bytes) -> Iterator[str]:
    """The characters that depend on the secret alone, for each offset that it can have."""
    for offset in range(3):
        first, end = (offset * 8 + 5) // 6, (offset + len(data)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + data).decode()[first:end]


def _spellings(character: str) -> str:
    """Matches the character as URLs, JSON and HTML write it, also when encoded twice over."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in _utf8(character)),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#0?{ord(character)};|&#x{ord(character):x};",
    ]
    if character in _HTML_NAMES:
        escapes.append(f"&{_HTML_NAMES[character]};")
    if character in _ESCAPE_LETTERS:
        escapes.append(rf"\\{{1,2}}{_ESCAPE_LETTERS[character]}")
    if character in '"/\\':
        escapes.append(rf"\\{{1,3}}{re.escape(character)}")
    if character == " ":
        escapes.append(r"\+")
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(character)})"
