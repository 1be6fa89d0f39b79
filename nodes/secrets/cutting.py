"""Shortens text that will be logged. Half a secret would not be recognised and masked."""

import string

_IN_A_TOKEN = string.ascii_letters + string.digits + "-_.+/=%~"
_HARMLESS_LENGTH = 8


def cut(text: str, limit: int) -> str:
    """At most so many characters. The cut is made between words, or near the start of the first."""
    if len(text) <= limit:
        return text
    return text[:limit].rstrip(_IN_A_TOKEN) or text[:_HARMLESS_LENGTH]
