"""Reads a streamed reply line by line, as n8n's chat widget does."""

import json as jsonlib
from urllib.request import Request, urlopen

from .command import PATIENCE_S


def streamed(url, then, headers=None, json=None):
    """The lines. `then` maps an end of the text so far, or a line's type, to what is done then."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    request = Request(url, jsonlib.dumps(json or {}).encode(), headers)
    lines, text = [], ""
    with urlopen(request, timeout=PATIENCE_S) as reply:
        for line in map(jsonlib.loads, reply):
            lines.append(line)
            text += line.get("content", "")
            for cue, act in then.items():
                if text.endswith(cue) or line["type"] == cue:
                    act()
    return lines


def messages_in(lines):
    """The text of each message, `("withdrawn", text)` for one that was, and `"error"`."""
    messages, text = [], None
    for line in lines:
        match line:
            case {"type": "begin"}:
                assert text is None
                text = ""
            case {"type": "item"}:
                text += line["content"]
            case {"type": "end"} | {"withdrawn": True}:
                messages.append(text if line["type"] == "end" else ("withdrawn", text))
                text = None
            case {"type": "error"}:
                messages.append("error")
    assert text is None
    return messages
