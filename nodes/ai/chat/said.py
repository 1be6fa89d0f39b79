"""What passes between a Chat node and the visitor, as it is recorded."""

import msgspec
from msgspec import Struct

from ....engine.workflow import Node
from ...builtin.web.listening import Response
from .. import PREFIX

_CHAT_NODES = tuple(f"{PREFIX}chat{kind}" for kind in ("", "Tool", "HitlTool"))


class Button(Struct, frozen=True):
    label: str
    approved: bool


class Question(Struct, frozen=True, rename="camel"):
    """How the visitor may answer a message."""

    buttons: list[Button] = []
    takes_text: bool = True


class Said(Struct, frozen=True, omit_defaults=True):
    """The body of a Chat node's reply: a message, or else the answer that has ended its wait."""

    output: str | None = None
    question: Question | None = None
    visitor: str | None = None

    @classmethod
    def of(cls, reply: Response) -> "Said":
        return msgspec.convert(reply.body, cls)

    def as_reply(self, page_suffix: str | None = None) -> Response:
        return Response(msgspec.to_builtins(self), page_suffix=page_suffix, is_for_chat=True)


def is_chat_node(node: Node) -> bool:
    return node.type in _CHAT_NODES
