"""Writes JSON as indented XML. A key names an element, and a list repeats it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ....sdk.conversion import describe
from ....sdk.errors import NodeError
from ....sdk.parameters import Options
from ....sdk.values import Value, is_array, is_object, to_text
from ....secrets.cutting import cut
from ..limits import MAX_FILE_BYTES, limited
from .text import gathered

USUAL_ROOT = "root"

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_NAME_START = (
    ":A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f"
    "\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\U00010000-\U000effff"
)
_NAME = re.compile(f"[{_NAME_START}][-.0-9\xb7\u0300-\u036f\u203f\u2040{_NAME_START}]*")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""XML 1.0 says which characters a name and a text may have."""

_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;"})
_IN_ATTRIBUTE = str.maketrans(
    {"&": "&amp;", "<": "&lt;", '"': "&quot;", "\t": "&#x9;", "\n": "&#xA;", "\r": "&#xD;"}
)

Child = tuple[str | None, Value]
"""An element's name and its value, or None and a text."""


class XmlWriter(Options, frozen=True):
    """Those of the node's options that say how XML is written."""

    attrkey: str = "$"
    charkey: str = "_"
    cdata: bool = False
    headless: bool = False
    root_name: str = USUAL_ROOT

    def write(self, value: Value) -> str:
        """If no root is named, an object's only key is the root."""
        name = self.root_name
        if name == USUAL_ROOT and len(members := _members(value)) == 1:
            [(name, value)] = members
        pieces = ["" if self.headless else _DECLARATION]
        pieces += limited("The XML", gathered(self._lines("", name, value)), MAX_FILE_BYTES)
        pieces[-1] = pieces[-1].removesuffix("\n")
        return "".join(pieces)

    def _lines(self, margin: str, name: str, value: Value) -> Iterator[str]:
        _check_name(name)
        attributes, children = self._parts(value)
        if all(key is None and text == "" for key, text in children):
            yield f"{margin}<{name}{attributes}/>\n"
        elif len(children) == 1 and children[0][0] is None:
            yield f"{margin}<{name}{attributes}>{self._text(children[0][1])}</{name}>\n"
        else:
            yield f"{margin}<{name}{attributes}>\n"
            inner = f"{margin}  "
            for key, each in children:
                if key is None:
                    yield f"{inner}{self._text(each)}\n"
                elif each is None or type(each) in (dict, list) or each == "":
                    yield from self._lines(inner, key, each)
                else:
                    _check_name(key)
                    yield f"{inner}<{key}>{self._text(each)}</{key}>\n"
            yield f"{margin}</{name}>\n"

    def _parts(self, value: Value) -> tuple[str, list[Child]]:
        """An element's attributes, as they are written, and its children."""
        if is_array(value):
            return "", [member for each in value for member in _members(each)]
        if not is_object(value):
            return "", [] if value is None else [(None, value)]
        attributes = ""
        children: list[Child] = []
        for key, each in value.items():
            if key == self.attrkey:
                attributes = "" if isinstance(each, str) else _attributes(_members(each))
            elif key == self.charkey:
                if each is None or type(each) in (dict, list):
                    raise NodeError(f"The value of {key!r} must be text, not {describe(each)}")
                children.append((None, each))
            elif is_array(each):
                children += [(key, member) for member in each]
            else:
                children.append((key, each))
        return attributes, children

    def _text(self, value: Value) -> str:
        if type(value) is not str:
            return to_text(value)
        is_markup = "&" in value or "<" in value or ">" in value
        if is_markup and self.cdata:
            return f"<![CDATA[{value.replace(']]>', ']]]]><![CDATA[>')}]]>"
        return (
            _checked(value).translate(_IN_TEXT) if is_markup or not value.isprintable() else value
        )


def _members(value: Value) -> list[tuple[str, Value]]:
    """What JavaScript finds in it. The keys of a list or a text are numbers, and so no names."""
    if is_object(value):
        return [*value.items()]
    has_places = isinstance(value, str) or is_array(value)
    return [(str(at), each) for at, each in enumerate(value[:2])] if has_places else []


def _attributes(members: Iterable[tuple[str, Value]]) -> str:
    written = ""
    for name, value in members:
        if value is not None:
            _check_name(name)
            written += f' {name}="{_checked(to_text(value)).translate(_IN_ATTRIBUTE)}"'
    return written


@lru_cache(1024)
def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise NodeError(f"{cut(name, 40)!r} cannot be the name of an XML element or attribute")


def _checked(text: str) -> str:
    if found := _FORBIDDEN.search(text):
        raise NodeError(f"XML cannot hold the character U+{ord(found[0]):04X}")
    return text
