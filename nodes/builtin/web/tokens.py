"""JSON Web Tokens, with the key of a node's `jwtAuth` credential."""

from typing import Any

import msgspec

from ...sdk.errors import NodeError
from ...sdk.values import JsonObject, to_text
from .listening import Rejection

CREDENTIAL = "jwtAuth"

_UNCHECKED_CLAIMS = ("aud", "iat", "sub", "jti")
"""n8n checks the signature, `exp` and `nbf`, and leaves the rest to the workflow."""


def signed(payload: JsonObject, credential: JsonObject) -> str:
    import jwt

    key, algorithm = _key(credential, "privateKey")
    try:
        return jwt.api_jws.encode(msgspec.json.encode(payload), jwt.Key.load(key, algorithm))
    except (jwt.PyJWTError, ValueError, TypeError, NotImplementedError):
        raise NodeError(f"The credential's key cannot sign a token with {algorithm}") from None


def verified(token: str, credential: JsonObject) -> bytes:
    """The JSON of the token's claims."""
    import jwt
    from jwt.utils import base64url_decode

    key, algorithm = _key(credential, "publicKey")
    options: Any = {f"verify_{claim}": False for claim in _UNCHECKED_CLAIMS}
    try:
        jwt.decode(token, jwt.Key.load(key, algorithm), options=options)
    except jwt.InvalidTokenError as error:
        raise Rejection(403, f"The token is not valid: {error}") from None
    except (jwt.PyJWTError, ValueError, TypeError):
        raise NodeError(f"The credential's key cannot check a token with {algorithm}") from None
    return base64url_decode(token.split(".")[1])


def _key(credential: JsonObject, pem_field: str) -> tuple[str, str]:
    is_shared = credential.get("keyType", "passphrase") == "passphrase"
    key = to_text(credential.get("secret" if is_shared else pem_field) or "")
    if not key:
        raise NodeError("The JWT credential has no key")
    algorithm = to_text(credential.get("algorithm") or "HS256")
    return key if is_shared else key.replace("\\n", "\n"), algorithm
