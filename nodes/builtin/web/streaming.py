"""A run's replies as n8n's stream of JSON lines.

A message is a `begin` line, `item` lines with its text, and an `end` line. Its text may be sent
while it is still a draft, and the recorded reply then gives whatever the caller lacks. A draft may
also come to nothing, as when a model's connection breaks. If the next try begins with the same
words, the message simply goes on. Otherwise an `error` line with `withdrawn` ends it.
"""

from collections.abc import Iterable, Iterator

from msgspec import UNSET, structs

from ....engine.workflow import NodeName, Workflow
from ...sdk.values import JsonObject, stringify
from .listening import Generated, Progress, Response
from .reply_bytes import values_of

KEEPALIVE = b'{"type":"keepalive"}\n'
KEEPALIVE_S: float = 30
"""As in n8n. Proxies commonly close a connection that has been silent for a minute."""

_WITHDRAWN: JsonObject = {
    "type": "error",
    "content": "The answer broke off here. Please disregard it.",
    "withdrawn": True,
}


class Stream:
    """One caller's. It knows what that caller has been sent of each draft."""

    def __init__(self, workflow: Workflow, headers: dict[str, str]) -> None:
        self._workflow = workflow
        self._headers = headers
        self._begun: dict[NodeName | None, tuple[Progress, str]] = {}
        self.has_spoken = False
        """The caller has been given a whole message."""

    def respond(self, progress: Progress) -> Response:
        if progress.node is None:
            return Response(UNSET, 200, {"cache-control": "no-cache"} | self._headers)
        return generated(self.lines(progress))

    def lines(self, progress: Progress) -> Iterator[JsonObject]:
        if (reply := progress.reply) is None:
            yield from self.withdraw_drafts()
            if progress.has_failed:
                yield self._line(progress, {"type": "error"})
        elif progress.is_draft and reply.is_empty:
            yield from self._withdraw(progress.node)
        elif not (reply.chunks == "none" or reply.file or reply.is_empty):
            self.has_spoken |= not progress.is_draft
            for index, each in enumerate(values_of(reply, progress.payloads), progress.item):
                text = each if isinstance(each, str) else stringify(each)
                yield from self._message(structs.replace(progress, item=index), text)

    def withdraw_drafts(self) -> Iterator[JsonObject]:
        for node in list(self._begun):
            yield from self._withdraw(node)

    def _withdraw(self, node: NodeName | None) -> Iterator[JsonObject]:
        if node in self._begun:
            yield self._line(self._begun.pop(node)[0], _WITHDRAWN)

    def _message(self, progress: Progress, text: str) -> Iterator[JsonObject]:
        begun, sent = self._begun.get(progress.node, (None, ""))
        is_same = begun and (begun.run_index, begun.item) == (progress.run_index, progress.item)
        if is_same and progress.is_draft and sent.startswith(text):
            return
        if not (is_same and text.startswith(sent)):
            yield from self._withdraw(progress.node)
            yield self._line(progress, {"type": "begin"})
            sent = ""
        if not sent or text != sent:
            yield self._line(progress, {"type": "item", "content": text[len(sent) :]})
        if progress.is_draft:
            self._begun[progress.node] = progress, text
        else:
            self._begun.pop(progress.node, None)
            yield self._line(progress, {"type": "end"})

    def _line(self, progress: Progress, line: JsonObject) -> JsonObject:
        """A run that began under an earlier version may name a node that the workflow lacks."""
        node = self._workflow.nodes.get(progress.node or "")
        metadata = {
            "nodeId": node and node.id,
            "nodeName": progress.node,
            "itemIndex": progress.item,
            "runIndex": progress.run_index,
            "timestamp": progress.at,
        }
        return line | {"metadata": metadata}


def generated(lines: Iterable[JsonObject]) -> Response:
    """The body can be read once only."""
    return Generated(generate=lambda: (f"{stringify(line)}\n".encode() for line in lines))
