"""Who is calling, by their token. No cookie is set or read, so no page can borrow its authority."""

import hmac
from collections.abc import Callable
from typing import Annotated, get_args

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from ..nodes.builtin.web.listening import Rejection
from ..scheduler import ListedToken, Role
from ..store.interface import StoreError

_ROLES = get_args(Role)
_REFUSAL = "send the header `Authorization: Bearer TOKEN`. `stepfold token` prints the token"
_HELD = "the token is held since a backup was restored. `stepfold token release {}` lets it work"
_CHALLENGE: dict[str, str] = {hdrs.WWW_AUTHENTICATE: 'Bearer realm="stepfold"'}


class Caller(Struct, frozen=True):
    name: Annotated[str, Meta(description="Of the token. The log has it in each deed.")]
    role: Role

    def has(self, role: Role) -> bool:
        return _ROLES.index(self.role) >= _ROLES.index(role)

    def require(self, role: Role, deed: str = "this request") -> None:
        if not self.has(role):
            raise Rejection(403, f"{deed} needs the role {role}, and the token has {self.role}")


CALLER = web.RequestKey("caller", Caller)


class Gate:
    def __init__(
        self, token: str, owner: Caller, find: Callable[[str], ListedToken | None] = lambda _: None
    ) -> None:
        """`owner` is whoever has that token. `find` looks any other one up."""
        self._token, self._owner, self._find = token.encode(), owner, find

    def caller_with(self, token: str) -> Caller | None:
        if hmac.compare_digest(token.strip().encode(errors="replace"), self._token):
            return self._owner
        try:
            found = self._find(token.strip())
        except StoreError:  # its words are not for someone who may have no token
            raise Rejection(503, "the token cannot be checked while the database is away") from None
        if found and found.held:
            raise Rejection(401, _HELD.format(found.name), _CHALLENGE)
        return found and Caller(found.name, found.role)

    def bearer_of(self, request: web.Request) -> Caller:
        """Whatever their role. Raises `Rejection`."""
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer" or (caller := self.caller_with(given)) is None:
            raise Rejection(401, _REFUSAL, _CHALLENGE)
        return caller

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """It lets any role through, and leaves the caller in the request."""
        request[CALLER] = self.bearer_of(request)
        return await handler(request)
