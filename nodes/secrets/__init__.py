"""The secrets that a run has come upon, and how they are masked for storage and for readers.

Masking never changes what a node receives or what a service is sent. Data that holds a secret is
stored twice over: masked for readers, and encrypted for the run. See `scheduler/vault/sealing.py`.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Struct, structs

from ...engine.data import Digest
from ..sdk.values import JsonObject, is_array, is_number, is_object, to_text
from .credential_fields import TOKEN_FIELD, secrets_in
from .spellings import MASK, MAX_BYTES_PER_CHARACTER, Spellings, spellings_of

__all__ = ["MASK", "TOKEN_FIELD", "Known", "Secrets"]

Known = Mapping[str, list[str] | None]
"""Secrets, each with the only hosts that it may be sent to, if there is such a list."""


class Secrets:
    """Any thread may use it: what it knows is replaced whole, and never changed in place."""

    def __init__(self) -> None:
        self._own: dict[str, tuple[Spellings, list[str] | None]] = {}
        self._spared: frozenset[str] = frozenset()
        self._inherited: Secrets | None = None

    def __len__(self) -> int:
        return len(self._own) + len(self._inherited or ())

    def add(self, secret: str) -> None:
        if secret and secret not in self._own:
            self.learn({secret: None})

    def add_credential(self, fields: JsonObject) -> None:
        for secret in secrets_in(fields):
            self.add(secret)

    def learn(self, known: Known) -> None:
        """A secret that is confined to some hosts stays so."""
        own = self._own
        if new := {
            secret: (spellings_of(secret), domains)
            for secret, domains in known.items()
            if secret not in own or (own[secret][1] is None and domains is not None)
        }:
            self._own = self._own | new  # another thread may have added one meanwhile

    def include(self, others: "Secrets") -> None:
        self._own, self._spared = others._own | self._own, others._spared | self._spared

    def inherit(self, others: "Secrets") -> None:
        """From now on it also knows whatever those come to know."""
        self._inherited = others

    def spare(self, words: Iterable[str]) -> None:
        """They are no secrets, though a credential may hold them."""
        self._spared = self._spared.union(words)

    @property
    def known(self) -> Known:
        return {secret: domains for secret, (_, domains) in self._all()}

    @property
    def has_confined(self) -> bool:
        return any(domains is not None for _, (_, domains) in self._all())

    @property
    def longest_spelling(self) -> int:
        """No secret takes more bytes than this, however it is encoded."""
        return max((len(secret) for secret, _ in self._all()), default=0) * MAX_BYTES_PER_CHARACTER

    def found_in(self, data: bytes) -> Known:
        return {secret: domains for secret, (each, domains) in self._all() if each.are_in(data)}

    def mask_bytes(self, data: bytes) -> bytes:
        for _, (spellings, _) in self._all():
            data = spellings.masked(data)
        return data

    def mask(self, value: Any) -> Any:
        """JSON or a struct with each secret replaced. A struct can still be read back."""
        return _masked(value, [spellings for _, (spellings, _) in self._all()]) if self else value

    def _all(self) -> list[tuple[str, tuple[Spellings, list[str] | None]]]:
        """Longest first, or a secret inside another one would leave the rest of it showing."""
        inherited = self._inherited._own if self._inherited else {}
        if not (inherited or self._own):
            return []
        kept = (each for each in (inherited | self._own).items() if each[0] not in self._spared)
        return sorted(kept, key=lambda each: (-len(each[0]), each[0]))


def _masked(value: Any, secrets: list[Spellings]) -> Any:
    if isinstance(value, str):
        data = value.encode(errors="surrogatepass")
        for spellings in secrets:
            data = spellings.masked(data)
        return data.decode(errors="replace") if MASK.encode() in data else value
    if isinstance(value, Struct):
        names = _fields_with_data(type(value))
        return structs.replace(value, **{n: _masked(getattr(value, n), secrets) for n in names})
    if is_object(value):
        return {_masked(key, secrets): _masked(each, secrets) for key, each in value.items()}
    if is_array(value) or isinstance(value, tuple):
        return [_masked(each, secrets) for each in value]  # pyright: ignore[reportUnknownVariableType]
    if is_number(value):
        text = _masked(to_text(value), secrets)
        return text if MASK in text else value
    if value is None or isinstance(value, bool) or value is msgspec.UNSET:
        return value
    return _masked(msgspec.to_builtins(value), secrets)


@cache
def _fields_with_data(kind: type[Struct]) -> list[str]:
    """Its numbers, choices and digests are stepfold's own, and hold a secret only by chance."""

    def is_data(shape: Any) -> bool:
        options = get_args(shape) if get_origin(shape) in (Union, UnionType) else [shape]
        return not any(
            each in (int, float, Digest) or get_origin(each) is Literal for each in options
        )

    return [each.name for each in structs.fields(kind) if is_data(each.type)]
