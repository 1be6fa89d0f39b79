"""An element's text, laid out in lines of 80 characters, as n8n's HTML node gives it.

Blocks stand apart, headings are in capitals, list items have markers, and links and pictures show
their addresses. The cells of a table run together.
"""

import re
from collections.abc import Iterable, Iterator

from turbohtml import DocumentFragment, Element, Node, Text, parse_fragment

from ....sdk.values import WHITESPACE, to_number, to_text
from ..limits import MAX_PARSED_BYTES, require_size
from .selectors import select

WIDTH = 80
MIN_WIDTH = 20

RAW_TEXT = frozenset({"iframe", "noembed", "noframes", "noscript", "script", "style", "xmp"})
"""A browser keeps the markup inside these as text. n8n reads it as markup when it lays it out."""

_BLOCKS = {
    **dict.fromkeys(("article", "aside", "div", "footer", "form", "header"), (1, 1)),
    **dict.fromkeys(("main", "nav", "section"), (1, 1)),
    **dict.fromkeys(("p", "pre", "table", "blockquote", "hr", "h4", "h5", "h6"), (2, 2)),
    **dict.fromkeys(("h1", "h2", "h3"), (3, 2)),
}
"""The line breaks before and after each. Where two blocks meet, the greater number holds."""
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})

_SPACES = " \t\r\n\f\u200b"
_GAP = re.compile(f"[{_SPACES}]+")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ROMAN = [
    *(("M", 1000), ("CM", 900), ("D", 500), ("CD", 400), ("C", 100), ("XC", 90), ("L", 50)),
    *(("XL", 40), ("X", 10), ("IX", 9), ("V", 5), ("IV", 4), ("I", 1)),
]


def lay_out(element: Element, skipped: str) -> str:
    """What is inside the element, without what the selector `skipped` finds."""
    if element.tag == "html":
        element = element.find("body") or element
    layout = _Layout(element, skipped)
    # Each element's rule yields the nodes inside it, so that deep pages need no deep recursion.
    open_elements = [iter(layout.inside(element))]
    while open_elements:
        for node in open_elements[-1]:
            if type(node) is Text:
                layout.add_text(node.data)
            elif type(node) is Element and node not in layout.skipped:
                open_elements.append(layout.enter(node))
                break
        else:
            open_elements.pop()
    return layout.block.text()


class _Block:
    def __init__(self, width: int, breaks_before: int, is_pre: bool) -> None:
        self.width = max(width, MIN_WIDTH)
        self.breaks_before = breaks_before
        self.is_pre = is_pre
        self.done: list[str] = []
        """None of them is empty."""
        self.line: list[str] = []
        """What has come since the last line break, and is still to be wrapped."""
        self.breaks_due = 0
        self.spaced = False
        """The next word begins after a space."""
        self.may_break = False
        """A `<wbr>` lets the next part of a word begin a line."""

    def add_words(self, text: str) -> bool:
        """Returns whether there were any."""
        if self.is_pre:
            self.done += [text] if text else []
            return False
        if not (words := text.strip(_SPACES)):
            self.spaced = self.spaced or bool(text and not self.breaks_due)
            return False
        if "  " in words or not words.isprintable():
            words = _GAP.sub(" ", words)
        if self.breaks_due:
            self.break_line(self.breaks_due)
            self.breaks_due = 0
        is_new_word = self.spaced or text[0] in _SPACES
        if self.may_break and not is_new_word and self._overflows(words.partition(" ")[0]):
            self.may_break, is_new_word = False, True
        self.line.append(f" {words}" if is_new_word and self.line else words)
        self.spaced = text[-1] in _SPACES
        return True

    def _overflows(self, word: str) -> bool:
        full, newline, last = _wrapped("".join(self.line), self.width).rpartition("\n")
        self.done += [full + newline] if newline else []
        self.line = [last] if last else []
        return len(_padded(last + word)) > self.width

    def break_line(self, count: int) -> None:
        if text := _wrapped("".join(self.line), self.width) + "\n" * count:
            self.done.append(text)
        self.line = []

    def add_block(self, text: str, breaks_before: int, breaks_after: int) -> None:
        breaks = max(self.breaks_due, breaks_before)
        if self.done or self.line:
            self.break_line(breaks)
        else:
            self.breaks_before = breaks
        self.done += [text] if text else []
        self.breaks_due = breaks_after

    def text(self) -> str:
        return "".join(self.done) + _wrapped("".join(self.line), self.width)


def _padded(text: str) -> str:
    """JavaScript counts an emoji as two characters. No parsed text has a NUL of its own."""
    return text if text.isascii() else _ASTRAL.sub("\\g<0>\0", text)


def _wrapped(text: str, width: int) -> str:
    """A word that is too long has a line to itself."""
    if 2 * len(text) <= width:
        return text
    text = _padded(text)
    lines: list[str] = []
    start = 0
    while len(text) - start > width:
        end = text.rfind(" ", start, start + width + 1)
        if end < 0 and (end := text.find(" ", start)) < 0:
            break
        lines.append(text[start:end])
        start = end + 1
    return "\n".join([*lines, text[start:]]).replace("\0", "")


class _Layout:
    def __init__(self, root: Element, skipped: str) -> None:
        self.skipped = set(select(root, skipped)) if skipped else set[Element]()
        self._skip_selector = skipped
        self.block = _Block(WIDTH, 1, False)
        self._root = root
        self._headings = 0
        self._indented_size = 0
        self._texts = 0
        """How many texts with words there have been, by which a link knows if it has any."""

    def add_text(self, text: str) -> None:
        in_capitals = self._headings and not self.block.is_pre
        self._texts += self.block.add_words(text.upper() if in_capitals else text)

    def inside(self, element: Element) -> Iterable[Node]:
        if element.tag in RAW_TEXT:
            markup = parse_fragment(element.text, "template", positions=False)
            self.skipped.update(select(markup, self._skip_selector))
            return markup
        if element.tag == "template":
            return next((each for each in element if type(each) is DocumentFragment), element)
        return element

    def enter(self, element: Element) -> Iterator[Node]:
        tag = element.tag
        if tag in _BLOCKS:
            return self._block(element, tag)
        if tag == "a":
            return self._link(element)
        if tag in ("ul", "ol"):
            return self._list(element)
        if tag == "br":
            self.block.break_line(1)
        elif tag == "wbr":
            self.block.may_break = True
        elif tag == "img":
            source = element.attr("src")
            shown = element.attr("alt"), source and f"[{source}]"
            self.block.add_words(" ".join(filter(None, shown)))
        return iter(() if tag in ("script", "style") else self.inside(element))

    def _block(self, element: Element, tag: str) -> Iterator[Node]:
        outer, (before, after) = self.block, _BLOCKS[tag]
        width = outer.width - 2 if tag == "blockquote" else outer.width
        inner = self.block = _Block(width, before, outer.is_pre or tag == "pre")
        if tag == "hr":
            self.add_text("-" * WIDTH)
        self._headings += tag in _HEADINGS
        yield from element
        self._headings -= tag in _HEADINGS
        text = inner.text()
        if tag == "blockquote":
            text = "> " + self._indented(text.strip("\n"), "> ")
        outer.add_block(text, inner.breaks_before, max(inner.breaks_due, after))
        self.block = outer

    def _indented(self, text: str, margin: str) -> str:
        """Each level of nesting copies the text and widens it, so all the copies count."""
        self._indented_size += len(text) + text.count("\n") * len(margin)
        require_size(
            "The text of nested lists and quotations", self._indented_size, MAX_PARSED_BYTES
        )
        return text.replace("\n", f"\n{margin}")

    def _link(self, element: Element) -> Iterator[Node]:
        texts = self._texts
        yield from element
        address = (element.attr("href") or "").removeprefix("mailto:")
        if address and not address.startswith("#"):
            self.block.add_words(address if texts == self._texts else f" [{address}]")

    def _list(self, element: Element) -> Iterator[Node]:
        parent = element.parent
        is_nested = isinstance(parent, Element) and parent.tag == "li" and parent != self._root
        nodes = [each for each in element if type(each) is not Text or each.data.strip(WHITESPACE)]
        markers = _markers(element, nodes, "" if is_nested else " ")
        indent, breaks = max(map(len, markers), default=0), 1 if is_nested else 2
        outer = self.block
        whole = _Block(outer.width, breaks, outer.is_pre)
        for node, marker in zip(nodes, markers, strict=True):
            item = self.block = _Block(outer.width - indent, 1, outer.is_pre)
            yield node
            text = marker.ljust(indent) + self._indented(item.text(), " " * indent)
            whole.add_block(text, item.breaks_before, max(item.breaks_due, 1))
        if text := whole.text():
            outer.add_block(text, whole.breaks_before, breaks)
        self.block = outer


def _markers(element: Element, nodes: list[Node], margin: str) -> list[str]:
    """What stands before each node of a list. Only its items have anything."""
    number, style = to_number(element.attr("start") or 1), element.attr("type") or "1"
    markers: list[str] = []
    for node in nodes:
        if not isinstance(node, Element) or node.tag != "li":
            markers.append("")
        elif element.tag == "ul":
            markers.append(f"{margin}* ")
        else:
            markers.append(f"{margin}{_numeral(number, style)}. ")
            number += 1
    return markers


def _numeral(number: float, style: str) -> str:
    if style not in ("a", "A", "i", "I") or not isinstance(number, int) or not 0 < number < 4000:
        return to_text(number)
    letters = ""
    if style in ("i", "I"):
        for sign, worth in _ROMAN:
            count, number = divmod(number, worth)
            letters += sign * count
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return letters.lower() if style.islower() else letters
