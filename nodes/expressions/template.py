"""Splits a parameter into its text and its code."""

import re
from functools import cached_property

from .plain import PlainTemplate, plain_template

_OPENING = re.compile(r"(?<!\\)(\\*)\{\{")
_CLOSING = re.compile(r"(?<!\\)(\\*)\}\}")


class Template:
    """A parameter's text after its `=`. Building one never fails and never starts V8."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def parts(self) -> list[str]:
        return split(self.source)

    @cached_property
    def plain(self) -> PlainTemplate | None:
        """None unless all of its code is plain: see plain.py."""
        return plain_template(self.parts)


def split(source: str) -> list[str]:
    """Text and code by turns, beginning with text. Code that is not closed runs to the end.

    The first `}}` closes, even within a string. An odd number of backslashes escapes a pair of
    braces. In text before code two backslashes mean one, and in code the first `\\}}` means `}}`.
    """
    parts: list[str] = []
    start = 0
    while start < len(source) or not parts:
        in_code = len(parts) % 2 == 1
        braces = (_CLOSING if in_code else _OPENING).finditer(source, start)
        end = next((found.end() - 2 for found in braces if len(found[1]) % 2 == 0), len(source))
        part = source[start:end]
        if in_code:
            part = part.replace("\\}}", "}}", 1)
        elif end < len(source):
            part = part.replace("\\\\", "\\")
        parts.append(part)
        start = end + 2
    return parts
