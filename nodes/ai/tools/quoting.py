"""Keeps what a model wrote as text in a review's message.

Chat apps and email read a message as markup. Left alone, an argument could hide a part of itself
in a link or a comment, and a lone `_` would make Telegram refuse the message. So the values of
the expressions that read the call are escaped, and the author's own markup is not.
"""

import html
import re
from collections.abc import Callable
from string import punctuation

from ...expressions.template import split
from ...sdk.context import Context
from ...sdk.parameters import Parameters

Quote = Callable[[str, str], str]
"""Escapes a value, given the part of the message that comes before it."""

_READS_THE_CALL = re.compile(r"\$tool\b|\$from(AI|Ai|ai)\b|toolParameters")

_UNSEEN = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\u200b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)
"""Characters that show as nothing, or that change the order of those around them."""

_FENCE = "```"

_TELEGRAM_CLOSED = re.compile(
    r"\\[_*`\[]|```.*?```|\[.*?\](\(.*?\))?|(?!```|(?<=`)``)([_*`]).*?\2", re.DOTALL
)
_MARKDOWN_CLOSED = re.compile(r"\\.|(?<!`)(`++).*?(?<!`)\1(?!`)", re.DOTALL)
_MARKDOWN_MARK = re.compile(rf"\\(?=[{re.escape(punctuation)}]|$)|[*_~|`\[<#]|&(?=#?\w+;)")


class Message:
    """The `message` parameter of a node of that type."""

    def __init__(self, source: str, node_type: str) -> None:
        self._parts = split(source[1:]) if source.startswith("=") else [source]
        self._quote = _QUOTES.get(node_type.rpartition(".")[2], _as_it_is)
        # The dot makes each value text, as it is within the whole message.
        codes = (code.replace("}}", "\\}}", 1) for code in self._parts[1::2])
        self._values = Parameters(list[str], [f"=.{{{{{each}}}}}" for each in codes])

    async def text(self, context: Context, *, is_unescaped: bool) -> str:
        """`is_unescaped` says that the node turns `&lt;` and its kin into what they stand for."""
        values = iter(await self._values.for_item(context))
        message = ""
        for place, part in enumerate(self._parts):
            text = next(values)[1:] if place % 2 else part
            if place % 2 and _READS_THE_CALL.search(part):
                text = self._quote(_UNSEEN.sub(_spelled_out, text), message)
                text = text.replace("&", "&amp;") if is_unescaped else text
            message += text
        return message


def _spelled_out(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\u{{{code:x}}}"


def _as_it_is(text: str, _before: str) -> str:
    return text


def _for_html(text: str, _before: str) -> str:
    return html.escape(text)


def _for_slack(text: str, _before: str) -> str:
    """Slack has no escape for its marks of style, but those hide no words."""
    return html.escape(text, quote=False)


def _for_google_chat(text: str, _before: str) -> str:
    """It has no escapes. A link or a mention begins with `<`."""
    return re.sub(r"<(?=\S[^>]*>)", _spelled_out, text)


def _for_telegram(text: str, before: str) -> str:
    """Its Markdown has no escapes within a style, so the style is closed and opened again."""
    if (style := re.search(r"```|[_*`]", _TELEGRAM_CLOSED.sub("", before))) is None:
        return re.sub(r"[_*`\[]", r"\\\g<0>", text)
    if (mark := style[0]) == _FENCE:
        return _in_fence(text, before)
    return text.replace(mark, f"{mark}\\{mark}{mark}")


def _for_markdown(text: str, before: str) -> str:
    if (code := re.search("`+", _MARKDOWN_CLOSED.sub("", before))) is None:
        return _MARKDOWN_MARK.sub(r"\\\g<0>", text)
    if code[0].startswith(_FENCE):
        return _in_fence(text, before)
    return re.sub("`", _spelled_out, text).replace("\n", " ")


def _in_fence(text: str, before: str) -> str:
    """Code has no escapes. What stands on the line of its fence may be taken for its language."""
    return ("\n" if before.endswith(_FENCE) else "") + re.sub("`", _spelled_out, text)


_QUOTES: dict[str, Quote] = {
    "chat": _for_markdown,
    "discord": _for_markdown,
    "emailSend": _for_html,
    "gmail": _for_html,
    "googleChat": _for_google_chat,
    "microsoftOutlook": _for_html,
    "microsoftTeams": _for_html,
    "slack": _for_slack,
    "telegram": _for_telegram,
}
