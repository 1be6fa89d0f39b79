"""The token that opens the API, the metrics and the inspector."""

import re

from ...engine.errors import Refusal
from ..settings import Settings
from .key import Key

MIN_TOKEN_LENGTH = 20


def api_token(settings: Settings) -> str:
    """The operator's, or else one that only the key file's holder can work out."""
    if settings.token is None:
        return Key(settings.key_path).derive("api token").hex()
    if len(settings.token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", settings.token):
        raise Refusal(
            f"the token must be {MIN_TOKEN_LENGTH} or more ASCII characters, without spaces"
        )
    return settings.token
