"""The rules of a run's labels: n8n's Execution Data."""

import unicodedata

from ..secrets import Secrets
from ..secrets.cutting import cut
from .values import Value, is_number, to_text

MAX_LABELS = 10
MAX_KEY_LENGTH = 50
MAX_VALUE_LENGTH = 512

FULL = f"a run has at most {MAX_LABELS} labels"


def save_label(labels: dict[str, str], key: str, value: Value, secrets: Secrets) -> str | None:
    """Adds the label, or says why it cannot."""
    if key not in labels and len(labels) >= MAX_LABELS:
        return FULL
    if not all(letter == "_" or unicodedata.category(letter)[0] in "LMN" for letter in key):
        return "a key has only letters, digits and underscores"
    if not (isinstance(value, str) or is_number(value)):
        return "a value is text or a number"
    labels[cut(key, MAX_KEY_LENGTH, secrets)] = cut(to_text(value), MAX_VALUE_LENGTH, secrets)
    return None
