"""The check of the bearer token. No cookie is set or read, so no page can borrow its authority."""

import hmac

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

_REFUSAL = "send the header `Authorization: Bearer TOKEN`. `stepfold token` prints the token"


def is_token(given: str, token: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())


def token_check(token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if is_token(given, token) and scheme.lower() == "bearer":
            return await handler(request)
        challenge = {hdrs.WWW_AUTHENTICATE: 'Bearer realm="stepfold"'}
        return web.json_response({"error": _REFUSAL}, status=401, headers=challenge)

    return check
