"""The tokens that open the API, the metrics and the console.

The server has one of its own, which is not stored. Any number of others have a name and a role.
"""

import hmac
import re
from base64 import b32encode
from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.errors import NotFound, Refusal
from ...store.interface import Conflict, Store, write_now
from ...store.records import ABSENT, Records
from ...store.rows import Change, Write
from ..conflicts import retry_conflicts
from ..services import Services
from ..settings import Settings
from .key import Key

Role = Literal["read", "operate", "admin"]
"""Each may do all that the ones before it may."""

MIN_TOKEN_LENGTH = 20
PREFIX = "stepfold_"
"""It lets people and scanners recognise a token that has leaked."""
RANDOM_BYTES = 25
"""With so many, nobody can guess a token from its hash, which therefore needs no salt."""

# With no space in it, a name cannot pass for "the API" or "the application" in a log.
_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class _StoredToken(Struct, frozen=True):
    hash: str
    role: Role
    created_at: Millis
    created_by: str
    is_held: bool = False


class ListedToken(Struct, frozen=True, rename="camel"):
    name: str
    role: Role
    created_at: Millis
    created_by: str
    held: bool
    """It has come back with a backup, and is refused until someone releases it."""


TOKENS = Records("tokens", _StoredToken)


def api_token(settings: Settings) -> str:
    """The server's own: the operator's, or else one that only the key's holder can work out."""
    if settings.token is None:
        return Key(settings.key_path).derive("api token").hex()
    if len(settings.token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", settings.token):
        raise Refusal(
            f"the token must be {MIN_TOKEN_LENGTH} or more ASCII characters, without spaces"
        )
    return settings.token


def hold_tokens(store: Store) -> None:
    """For a backup, which cannot know which of them will be revoked."""
    stored = TOKENS.all(store)
    held = [TOKENS.put(name, structs.replace(each, is_held=True)) for name, each in stored.items()]
    write_now(store, Write(changes=held))


class Tokens:
    """Nothing is cached, so a change holds at once in every process."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def create(self, name: str, role: Role, by: str) -> str:
        """Gives the token, which cannot be read again."""
        if not _NAME.fullmatch(name):
            raise Refusal(
                f"{name!r} is not a token's name: use up to 64 letters, digits and . @ + - _"
            )
        token = PREFIX + b32encode(self._services.random_bytes(RANDOM_BYTES)).decode().lower()
        stored = _StoredToken(_hash_of(token), role, self._services.clock.now(), by)
        try:
            await self._services.writer.write(Write(changes=[TOKENS.put(name, stored, ABSENT)]))
        except Conflict:
            raise Refusal(f"there is a token {name!r} already. To replace it, revoke it") from None
        return token

    async def revoke(self, name: str) -> None:
        if name not in TOKENS.all(self._services.store):
            raise NotFound(f"there is no token {name!r}")
        await self._services.writer.write(Write(changes=[TOKENS.delete(name)]))

    async def release(self, names: Sequence[str]) -> None:
        """Lets held tokens work again. If one is revoked meanwhile, it stays so."""

        async def attempt() -> None:
            stored, changes = TOKENS.read_all(self._services.store), list[Change]()
            for name in dict.fromkeys(names):
                if name not in stored:
                    raise NotFound(f"there is no token {name!r}")
                token, version = stored[name]
                changes.append(TOKENS.put(name, structs.replace(token, is_held=False), version))
            await self._services.writer.write(Write(changes=changes))

        await retry_conflicts("the tokens", attempt)

    def all(self) -> list[ListedToken]:
        return [_listed(*each) for each in sorted(TOKENS.all(self._services.store).items())]

    def find(self, token: str) -> ListedToken | None:
        if not token.startswith(PREFIX):
            return None
        given, stored = _hash_of(token), TOKENS.all(self._services.store).items()
        found = (_listed(*each) for each in stored if hmac.compare_digest(each[1].hash, given))
        return next(found, None)


def _hash_of(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def _listed(name: str, stored: _StoredToken) -> ListedToken:
    return ListedToken(name, stored.role, stored.created_at, stored.created_by, stored.is_held)
