"""What a list of rules finds in a page."""

import re
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from turbohtml import Element, parse

from ....sandbox import limits
from ....sdk.errors import NodeError
from ....sdk.parameters import Fields
from ....sdk.values import WHITESPACE, JsonObject
from ..limits import MAX_PARSED_BYTES, limited, require_size
from .layout import RAW_TEXT, lay_out
from .selectors import select

_FLAGS = frozenset(
    {"async", "autofocus", "autoplay", "checked", "controls", "defer", "disabled", "hidden"}
    | {"loop", "multiple", "open", "readonly", "required", "scoped", "selected"}
)
"""The value of such an attribute is its name."""

MAX_DEPTH = 510
"""Below this, turbohtml stops nesting as browsers do, and elements would seem to be empty."""

_FOUND = "What was found in the page"
"""Nested elements each give the same text again, so a small page can give a great deal."""

_BETWEEN_LOOKS = 8
"""The clock is read after so many matches."""

_GAP = re.compile(f"[{WHITESPACE}]+")
_MARKUP = re.compile(
    rf"<!--.*?-->|(?P<tag><(?:(?P<raw>{'|'.join(RAW_TEXT)})(?=[ >]))?[^>]*>)"
    r"(?P<text>(?(raw).*?(?=</(?P=raw)>|\Z)))",
    re.DOTALL,
)
_BRACKET_IN_ATTRIBUTE = re.compile(r'="[^"<>]*&[lg]t;')
_DOUBLED_NEWLINE = re.compile(r"(<(?:pre|textarea|listing)(?: [^>]*)?>)\n")


class Rule(Fields, frozen=True):
    key: str = ""
    css_selector: str = ""
    return_value: Literal["attribute", "html", "text", "value"] = "text"
    attribute: str = ""
    skip_selectors: str = ""
    return_array: bool = False


class Style(Struct, frozen=True):
    text: Literal["joined", "joined if any", "laid out"]
    trims: bool = False
    cleans_up: bool = False


Content = str | dict[str, str] | None


def extract(page: str, rules: Sequence[Rule], style: Style) -> JsonObject:
    """A rule that finds nothing leaves its key out."""
    seconds, began = limits.code_seconds(), time.thread_time()
    document = parse(page, positions=False, scripting=True, allow_declarative_shadow_roots=False)
    if document.xpath("/*" * (MAX_DEPTH + 1)):
        raise NodeError(
            f"The page nests its elements more than {MAX_DEPTH} deep",
            description="It probably never closes some tag, such as <font>. Remove that tag first.",
        )
    found: JsonObject = {}
    size = 0
    for rule in rules:
        matches = select(document, rule.css_selector)
        values: list[Content] = []
        for elements in ([each] for each in matches) if rule.return_array else [matches]:
            values.append(value := _tidy(_content(elements, rule, style), style))
            require_size(_FOUND, size := size + len(value or ""), MAX_PARSED_BYTES)
            if len(values) % _BETWEEN_LOOKS == 0 and time.thread_time() - began > seconds:
                raise NodeError(
                    f"Reading the page was stopped after {seconds} s",
                    description="STEPFOLD_CODE_TIMEOUT sets that limit",
                )
        if rule.return_array or values[0] is not None:
            found[rule.key] = values if rule.return_array else values[0]
        else:
            found.pop(rule.key, None)
    return found


def _content(elements: list[Element], rule: Rule, style: Style) -> Content:
    """Joined text is that of all the elements. Everything else is the first one's."""
    if rule.return_value == "text":
        if style.text == "laid out":
            return lay_out(elements[0], rule.skip_selectors) if elements else ""
        return _text(elements) or ("" if style.text == "joined" else None)
    if not elements:
        return None
    if rule.return_value == "html":
        return _inner_html(elements[0]) or None
    if rule.return_value == "value":
        return _value(elements)
    if not rule.attribute:
        return {name: elements[0].attr(name) or "" for name in elements[0].attrs}
    return _attribute(elements[0], rule.attribute)


def _text(elements: list[Element]) -> str:
    return "".join([*limited(_FOUND, (element.text for element in elements), MAX_PARSED_BYTES)])


def _inner_html(element: Element) -> str:
    """As n8n writes it: `<` and `>` are not escaped in attributes, and `<pre>` gains no line."""
    if element.tag in RAW_TEXT:
        return element.text
    html = _DOUBLED_NEWLINE.sub(r"\1", element.inner_html)
    return _MARKUP.sub(_with_brackets, html) if _BRACKET_IN_ATTRIBUTE.search(html) else html


def _with_brackets(markup: re.Match[str]) -> str:
    if not markup["tag"]:
        return markup[0]
    return markup["tag"].replace("&lt;", "<").replace("&gt;", ">") + markup["text"]


def _attribute(element: Element, name: str) -> str | None:
    if (value := element.attr(name)) is not None:
        return name if name in _FLAGS else value
    if name == "href":  # n8n knows the link of an SVG element by this name
        return element.attr("xlink:href")
    if name == "value" and element.tag == "option":
        return element.text
    is_box = element.tag == "input" and element.attr("type") in ("radio", "checkbox")
    return "on" if name == "value" and is_box else None


def _value(elements: list[Element]) -> str | None:
    match elements[0].tag:
        case "textarea":
            return _text(elements)
        case "input" | "option":
            return _attribute(elements[0], "value")
        case "select":
            chosen = [option for each in elements for option in select(each, ":selected")]
            if elements[0].attr("multiple") is not None:
                return ",".join(option.text for option in chosen)
            return _attribute(chosen[0], "value") if chosen else None
        case _:
            return None


def on_one_line(text: str) -> str:
    return _GAP.sub(" ", text.strip(WHITESPACE))


def _tidy(value: Content, style: Style) -> Content:
    if not isinstance(value, str):
        return value
    if style.cleans_up:
        return on_one_line(value.replace("\r", "").replace("\n", ""))
    return value.strip(WHITESPACE) if style.trims else value
