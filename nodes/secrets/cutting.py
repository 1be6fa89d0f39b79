"""Shortens text that will be logged. Half a secret would not be recognised and masked."""

import string
from os.path import commonprefix

from . import Secrets

_IN_A_TOKEN = string.ascii_letters + string.digits + "-_.+/=%~"
_HARMLESS_LENGTH = 8


def cut(text: str, limit: int, secrets: Secrets | None = None) -> str:
    """At most so many characters.

    Given the run's secrets, it cuts at the limit, or before a secret that lies across it. Without
    them any word might be one, so it cuts between words, or near the start of the first.
    """
    if len(text) <= limit:
        return text
    kept = text[:limit]
    if secrets is None:
        return kept.rstrip(_IN_A_TOKEN) or text[:_HARMLESS_LENGTH]
    whole: str = secrets.mask(text)
    while not whole.startswith(shown := secrets.mask(kept)):
        exposed = len(shown) - len(commonprefix([whole, shown]))  # noqa: RUF071 (no paths)
        kept = kept[:-exposed]
    return kept
