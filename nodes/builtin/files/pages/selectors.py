"""CSS selectors as n8n takes them: with jQuery's additions, and lenient about names and quotes.

turbohtml matches standard CSS, so a selector is rewritten into that. Where CSS has no words for a
condition, such as `:contains(text)` or `:eq(2)`, the elements that meet it are found first. They
get a temporary attribute, and the selector asks for that attribute in the condition's place.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from turbohtml import Element, Node

from ....sdk.errors import NodeError

_NAME = r"(?:\\(?:[\da-fA-F]{1,6}\s?|.)|[-\w\xb0-\U0010ffff])+"
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(
    rf"""
      (?P<sign>[.\#])(?P<name>{_NAME})
    | \[\s*(?P<attribute>{_NAME})\s*(?P<operator>[~|^$*!]?=)\s*
      (?P<value>{_QUOTED}|(?:\\.|[^\s\]\\])*)\s*(?P<flag>[iIsS]?)\s*\]
    | :(?P<search>i?contains)\((?P<text>(?:\\.|[^()\\]|\((?:\\.|[^()\\])*\))*)\)
    | :(?P<negated>not\(\s*:)?
      (?P<position>(?:first|last|even|odd)(?![-\w])|(?:eq|nth|gt|lt)(?=\())
      (?:\(\s*(?P<number>[-+]?\d{{1,9}})\s*\))?(?(negated)\s*\))
    | :(?P<pseudo>[-\w]+)
    | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:([\da-fA-F]{1,6})\s?|(.))", re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"[^\w-]")
_MARK = "\ufdd0"
"""Begins the name of a temporary attribute. Unicode keeps this character for such private use."""

_SELECTED = (
    ":is(option[selected],"
    " select:not([multiple]):not(:has(> option[selected])) > option:first-of-type)"
)
_ALIASES = {
    "selected": _SELECTED,
    "checked": f":is(input[type=radio][checked], input[type=checkbox][checked], {_SELECTED})",
    "enabled": ":not(:disabled)",
    "header": ":is(h1, h2, h3, h4, h5, h6)",
    "button": ":is(button, input[type=button])",
    "input": ":is(input, textarea, select, button)",
    "text": ':is(input:not([type]), input[type=""], input[type=text])',
    "matches": ":is",
    **{
        kind: f"[type={kind}]"
        for kind in ("checkbox", "file", "image", "password", "radio", "reset", "submit")
    },
}

Token = str | re.Match[str]
"""Standard CSS, or a condition that depends on the page."""


def select(root: Node, selector: str) -> list[Element]:
    """The matching elements below the root, in the order of the page."""
    tokens = _tokens(selector)
    marks = _Marks(root)
    try:
        return root.select(css) if (css := marks.resolve(tokens)) else []
    except (ValueError, RecursionError):
        raise NodeError(f"{selector!r} is not a CSS selector that can be used") from None
    finally:
        marks.remove()


@lru_cache(256)
def _tokens(selector: str) -> list[Token]:
    tokens = [_rewritten(token) for token in _TOKEN.finditer(selector.strip())]
    return [*tokens, "*"] if tokens and tokens[-1] in (">", "+", "~") else tokens


def _rewritten(token: re.Match[str]) -> Token:
    if token["sign"]:
        # As attributes, they keep their case even in a page that has no doctype.
        test = "class~" if token["sign"] == "." else "id"
        return f"[{test}={_quoted(_unescaped(token['name']))}]"
    if name := token["attribute"]:
        value = _unescaped(_unquoted(token["value"]))
        if token["operator"] != "!=":
            return f"[{name}{token['operator']}{_quoted(value)} {token['flag']}]"
        differs = f":not([{name}={_quoted(value)} {token['flag']}])"
        return differs if value else f"[{name}]{differs}"
    pseudo = (token["pseudo"] or "").lower()
    if token["search"] or token["position"] or pseudo in ("empty", "parent"):
        return token
    return _ALIASES.get(pseudo, token[0])


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[2] or chr(min(int(found[1], 16), 0x10FFFF)), text)


def _quoted(text: str) -> str:
    return '"' + _NEEDS_ESCAPE.sub(lambda found: f"\\{ord(found[0]):06x}", text) + '"'


class _Marks:
    """The temporary attributes of one search."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self._marked: dict[str, list[Element]] = {}

    def resolve(self, tokens: list[Token]) -> str:
        css: list[str] = []
        starts = [0]
        """Where the selector that is being read began, in each pair of open parentheses."""
        for token in tokens:
            if isinstance(token, str):
                css.append(token)
                if token == "(":
                    starts.append(len(css))
                elif token == ",":
                    starts[-1] = len(css)
                elif token == ")" and len(starts) > 1:
                    starts.pop()
            elif token["position"]:
                if len(starts) > 1:
                    raise ValueError("a position counts among the matches of a whole selector")
                before = "".join(css[starts[0] :])
                found = self._root.select(before if before[-1:] not in " >+~" else f"{before}*")
                css[starts[0] :] = [self._mark(_by_position(found, token))]
            else:
                css.append(self._condition(token))
        return "".join(css)

    def _condition(self, token: re.Match[str]) -> str:
        if token["search"]:
            fold = str.lower if token["search"] == "icontains" else str
            wanted = fold(_unescaped(_unquoted(token["text"])))
            return self._mark([*_holding(self._root, lambda text: wanted in fold(text))])
        # To turbohtml, an element with nothing but white space is empty too.
        empty = self._mark([each for each in self._root.select(":empty") if not each.text])
        return empty if token["pseudo"].lower() == "empty" else f":not({empty})"

    def _mark(self, elements: list[Element]) -> str:
        name = f"{_MARK}{len(self._marked)}"
        self._marked[name] = elements
        for element in elements:
            element.attrs[name] = ""
        return f"[{name}]"

    def remove(self) -> None:
        for name, elements in self._marked.items():
            for element in elements:
                element.attrs.pop(name, None)


def _holding(root: Node, has_it: Callable[[str], bool]) -> Iterator[Element]:
    """If an element lacks a text, so does all that is inside it."""
    parents = [root]
    while parents:
        for child in parents.pop():
            if isinstance(child, Element) and has_it(child.text):
                parents.append(child)
                yield child


def _by_position(found: list[Element], token: re.Match[str]) -> list[Element]:
    number = int(token["number"] or 0)
    at = slice(number, number + 1 or None) if abs(number) < len(found) else slice(0)
    chosen = found[
        {
            "first": slice(1),
            "last": slice(-1, None),
            "even": slice(0, None, 2),
            "odd": slice(1, None, 2),
            "gt": slice(number + 1, None),
            "lt": slice(number if number >= 0 else None),
        }.get(token["position"], at)
    ]
    if not token["negated"]:
        return chosen
    excluded = set(chosen)
    return [each for each in found if each not in excluded]
