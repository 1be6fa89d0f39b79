"""The Chat node, which writes to the visitor of a Chat Trigger and may wait for the answer.

A message is a recorded reply. If it asks something, the server adds an address that answers this
one wait, as it does for the next page of a form. The visitor's answer is posted there.
"""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Struct, structs

from ....engine.workflow import Node
from ...builtin.flow.deadlines import TimeLimit
from ...builtin.web.listening import Listener, Rejection, Response, Taken, WebRequest
from ...builtin.web.paths import callback_route
from ...builtin.web.replying import Replying
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.moments import iso
from ...sdk.node_type import REPLY, NodeType
from ...sdk.parameters import Fields, Inside, Options, Parameters, Verbatim
from ...sdk.paths import get_field
from ...sdk.values import JsonObject, Value, is_array, is_nullish, is_object, stringify, to_text
from ..attached import any_attached
from ..chat_input import CHAT_TRIGGER
from ..memory import Memory, chat_session
from ..messages import Message
from .delivery import HEADER
from .history import shown_of
from .messages import as_whole_reply, message_in
from .said import Button, Question, Said

_SUFFIX = "chat"
_CHAT = "the chat"
"""Unlike `REPLY`, it keeps its order past a wait. So the visitor has one question at a time."""


class _Approval(Fields, frozen=True):
    approval_type: Literal["single", "double"] = "single"
    approve_label: str = ""
    disapprove_label: str = ""

    def buttons(self) -> list[Button]:
        approve = Button(self.approve_label or "Approve", approved=True)
        decline = Button(self.disapprove_label or "Decline", approved=False)
        return [approve, decline] if self.approval_type == "double" else [approve]


class _Options(Options, frozen=True):
    ignored: ClassVar[frozenset[str]] = frozenset({"autoSaveHighlightedData"})

    memory_connection: bool = False
    limit_wait_time: Verbatim = None
    wait_user_reply: bool = True


class _Settings(Fields, frozen=True):
    message: Value = ""
    response_type: Literal["freeTextChat", "approval"] = "freeTextChat"
    block_user_input: bool = False
    approval_options: Annotated[_Approval, Inside("values")] = _Approval()
    options: _Options = _Options()

    @property
    def text(self) -> str:
        """As in n8n, an object is sent as its JSON."""
        if is_object(self.message) or is_array(self.message):
            return stringify(self.message)
        return "" if is_nullish(self.message) else to_text(self.message)


class _Posted(Struct):
    approved: bool | None = None
    chat_input: str = msgspec.field(default="", name="chatInput")


class Chat(NodeType, Listener):
    """Sends a message to the visitor of the Chat Trigger, and may wait for words or an approval.

    The trigger's `responseMode` must be `responseNodes`. See [Chat](chat.md#the-chat-node).
    """

    title = "Chat"
    versions = (1, 1.1, 1.2, 1.3)
    changes_state = (REPLY, _CHAT)
    has_own_address = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        self._settings = Parameters(_Settings, raw)
        if node.version >= 1.1:
            self._waits = raw.get("operation") == "sendAndWait"
        else:
            choices = raw.get("waitUserReply"), get_field(raw, "options.waitUserReply")
            self._waits = all(each is not False for each in choices)
        limit = get_field(raw, "options.limitWaitTime.values")
        limit = limit | {"limitWaitTime": True} if is_object(limit) else {}
        self._limit = TimeLimit(structs.replace(node, parameters=limit))
        self.callback_routes = [callback_route("POST", "form", _SUFFIX)] if self._waits else ()

    async def run(self, context: Context) -> Outputs:
        _check_trigger(context)
        settings, step = await self._settings.for_item(context), context.host.step
        if not self._waits:
            await step.reply(Said(settings.text).as_reply())
            await _remember(context, settings, "")
            return self._after_sending(context, settings.text)

        question, due = self._question(settings), await self._limit.due(context)
        await step.reply(Said(settings.text, question).as_reply(_SUFFIX), with_wait=True)
        answer = await step.wait_for_callback(due, question)
        items = [Item(each.json, binary=each.binary) for each in answer.items or ()]
        words = _words_in(items[0], question) if items else ""
        # A page that asks about the run again builds the whole conversation from its replies.
        await step.reply(Said(visitor=words).as_reply(), is_partial=True)
        await _remember(context, settings, words)
        return [context.copy_of(context.fed[0]) if answer.items is None else items]

    def _question(self, settings: _Settings) -> Question:
        if self.node.version < 1.1 or settings.response_type != "approval":
            return Question()
        return Question(settings.approval_options.buttons(), not settings.block_user_input)

    def _after_sending(self, context: Context, message: str) -> Outputs:
        if self.node.version < 1.3:
            return [context.copy_of(context.fed[0])]
        is_tool = context.host.step.asker is not None
        return [
            [Item(_from_visitor(context) | ({"sent": True} if is_tool else {"chatInput": message}))]
        ]

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        if details is None:
            raise Rejection(409, "The chat has not asked this yet")
        question, posted = msgspec.convert(details, Question), await message_in(context, request)
        item = self._answer(context, question, posted)
        workflow = context.run.workflow
        # The page hears what follows from its own request, and a program from this one.
        mode = "onReceived" if HEADER in request.headers else "responseNode"
        taken = as_whole_reply(Replying(mode).taking(item, workflow), workflow)
        return structs.replace(taken, is_for_this_wait=True)

    def _answer(self, context: Context, question: Question, posted: Item) -> Item:
        try:
            given = msgspec.convert(posted.json, _Posted)
        except msgspec.ValidationError as error:
            raise Rejection(400, f"The answer is not of the right form: {error}") from None
        if given.approved is not None:
            if all(each.approved is not given.approved for each in question.buttons):
                raise Rejection(400, "The question has no such button")
            at = iso(context.host.now())
            return Item({"data": {"approved": given.approved, "respondedAt": at}})
        if not question.takes_text:
            raise Rejection(400, "The question must be answered with one of its buttons")
        if not (given.chat_input or posted.binary):
            raise Rejection(400, 'An answer is an object, such as {"chatInput": "Tomorrow"}')

        json = _from_visitor(context) | {"chatInput": given.chat_input}
        declined: JsonObject = {"approved": False} if question.buttons else {}
        if self.node.version == 1.1:
            json = {"data": json | declined}
        elif declined:
            json["data"] = declined
        files = {f"data_{at}": file for at, file in enumerate((posted.binary or {}).values())}
        return Item(json, binary=files or None)


def _check_trigger(context: Context) -> None:
    run = context.run
    nodes = run.workflow.nodes.values()
    trigger = next((n for n in nodes if n.type == CHAT_TRIGGER and run.tasks(n.name)), None)
    if trigger is None:
        raise NodeError("The run was not started by a Chat Trigger, so there is no chat")
    if trigger.parameters.get("mode") == "webhook":
        raise NodeError(
            f"An embedded chat cannot be written to. Make {trigger.name!r} a hosted chat"
        )
    if get_field(trigger.parameters, "options.responseMode") != "responseNodes":
        raise NodeError(f"The Response Mode of {trigger.name!r} must be Using Response Nodes")


def _from_visitor(context: Context) -> JsonObject:
    return {"sessionId": chat_session(context), "action": "sendMessage"}


def _words_in(answer: Item, question: Question) -> str:
    """What the visitor has typed, or else the label of the button."""
    for words in (get_field(answer.json, "chatInput"), get_field(answer.json, "data.chatInput")):
        if words and isinstance(words, str):
            return words
    if answer.binary:
        return "\n".join(f"📎 {file.file_name or field}" for field, file in answer.binary.items())
    approved = get_field(answer.json, "data.approved")
    return next((each.label for each in question.buttons if each.approved is approved), "")


async def _remember(context: Context, settings: _Settings, words: str) -> None:
    memory = settings.options.memory_connection and any_attached(context, "ai_memory", Memory)
    if memory:
        session = await memory.behaviour.session(memory.context, 0)
        sent = Message("assistant", settings.text, shown=shown_of(context, 0, {}))
        await session.remember([sent, *([Message("user", words)] if words else [])])
