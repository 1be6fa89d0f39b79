"""JavaScript's `<`."""

from ..values import Value, to_number


def text_order(text: str) -> bytes:
    """JavaScript orders text by its UTF-16 code units, and Python by code points."""
    return text.encode("utf-16-be")


def is_less(a: Value, b: Value) -> bool:
    """Two texts compare as text, and all else as numbers. What is no number is never less."""
    if isinstance(a, str) and isinstance(b, str):
        return text_order(a) < text_order(b)
    return to_number(a) < to_number(b)
