"""Reads the parameters of an HTTP header, such as `attachment; filename="a.txt"`."""

from email.message import Message

from .text import decode_value


def parameters_of(header: str) -> dict[str, str]:
    """By lower-case name. Where there is a `name*` too, that one counts."""
    message = Message()
    message["Header"] = header
    try:
        listed = message.get_params([], header="Header")
    except (TypeError, ValueError):  # the pieces of one value, numbered in a way that has no order
        return {}
    return {name: _decoded(value) for name, value in listed}


def _decoded(value: str | tuple[str | None, str | None, str]) -> str:
    if isinstance(value, str):
        return value
    charset, _, text = value
    return decode_value(text.encode("raw-unicode-escape"), charset or "")
