"""How the chat page gets the answer to a message, however long that takes.

The page gives each message a random id, and sends the header `Stepfold-Chat: VERB ID`. The id and
the session make the run's key, so a message runs once, and only its own session can ask about it.

- `send` starts the run, unless the key has one, and stays until the run answers or waits for long.
- `check` does the same, but never starts a run. So it needs neither the text nor the files.
- `await` is like `check`, and stays while the run waits.

The reply is in the lines of n8n's streams, whatever the response mode, and its last line has one of
the types `done`, `waiting`, `error` and `unknown`. A reply without that line was cut short. A Chat
node adds two types: `question` says how to answer the message before it, and `visitor` has the
answer that ended the question, which is empty if its time ran out.
"""

import re
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from ....engine.workflow import NodeName, Workflow
from ...builtin.web.listening import Awaits, Progress, Rejection, Response, Taken, WebRequest
from ...builtin.web.replying import AS_JSON, AWAITS, claims_replies
from ...builtin.web.streaming import Stream
from ...builtin.web.webhook import RESPOND, WAIT
from ...sdk.items import Item
from ...sdk.values import JsonObject, is_object, stringify
from .messages import answer_in, is_waiting, text_in, text_of
from .said import Said
from .settings import ChatMode

HEADER = "stepfold-chat"
_ASKING = re.compile(r"(send|check|await) (\w{1,64})", re.ASCII)


def taken_from_page(request: WebRequest, item: Item, workflow: Workflow, mode: ChatMode) -> Taken:
    asking = _ASKING.fullmatch(request.headers[HEADER])
    # The server would prefer that key, and so look for the run outside the session.
    if asking is None or "idempotency-key" in request.headers:
        raise Rejection(400, "Stepfold-Chat takes a verb and an id, and no Idempotency-Key")
    verb, message_id = asking.groups()
    key = sha256(stringify([item.json.get("sessionId"), message_id]).encode()).hexdigest()

    def under(version: Workflow) -> Taken:
        return _Delivery(version, mode, is_late=verb == "await").taking()

    return structs.replace(
        under(workflow),
        items=[item],
        for_workflow=under,
        key=key,
        unless_repeat=None if verb == "send" else _lines({"type": "unknown"}),
    )


def said_in(request: WebRequest, workflow: Workflow, mode: ChatMode, run_id: str) -> list[Said]:
    """What the page gets from that run, as far as the run has come."""
    said: list[Said] = []
    for is_late in (False, True):
        delivery = _Delivery(workflow, mode, is_late=is_late)
        told = list(request.told(run_id, delivery.taking()))
        said = [each for each in map(delivery.said, told) if each.output or each.visitor] or said
        if not (told and is_waiting(workflow, told[-1])):
            break
    return said


class _Delivery:
    """A *late* one goes on past the run's long waits, which other people may have answered.

    The run may name nodes that the workflow lacks, if it has ever been under another version.
    """

    def __init__(self, workflow: Workflow, mode: ChatMode, *, is_late: bool) -> None:
        self._workflow = workflow
        self._mode: ChatMode = mode
        self._is_late = is_late
        self._stream = Stream(workflow, {})
        self._awaits: Awaits = "replies" if mode == "responseNodes" else AWAITS[mode]
        self._has_begun = self._awaits != "replies"

    def taking(self) -> Taken:
        return Taken((), self._awaits, self._respond, outwaits=self._outwaits, is_chat=True)

    def said(self, progress: Progress) -> Said:
        """The last node answers only if no node has replied."""
        if (reply := progress.reply) is not None:
            if reply.is_for_chat:
                return Said.of(reply)
            text = text_of(reply, progress.payloads) if self._is_message(progress) else ""
            self._stream.has_spoken |= bool(text)
            return Said(text)
        last = progress.last
        is_over = not (progress.has_failed or is_waiting(self._workflow, progress))
        is_for_last_node = self._mode in ("lastNode", "streaming") and not self._stream.has_spoken
        if not (is_for_last_node and is_over and last and last.count):
            return Said()
        json = progress.payloads.items(last)[0].json
        is_shown = not self._is_late or _is_for_visitor(progress, json)
        return Said(text_in(json) if is_shown else "")

    def _outwaits(self, name: NodeName) -> bool:
        """After a Wait that claims the replies, only a Chat node still speaks to the visitor."""
        if not self._is_late or self._mode in ("lastNode", "responseNodes"):
            return self._is_late
        node = self._workflow.nodes.get(name)
        return node is not None and not claims_replies(node)

    def _is_message(self, progress: Progress) -> bool:
        """The pages of a form are replies too, for whoever fills it in."""
        if progress.is_partial:
            return self._mode == "streaming"
        nodes = self._workflow.nodes
        if (node := nodes.get(progress.node or "")) is None or node.type != RESPOND:
            return False
        if not (self._is_late and self._mode == "responseNodes"):
            return True
        before = (nodes[name] for name in self._workflow.ancestors(node.name))
        return not any(each.type == WAIT and claims_replies(each) for each in before)

    def _respond(self, progress: Progress) -> Response:
        if not self._has_begun:
            self._has_begun = True
            return _lines()
        reply = progress.reply
        if reply is None or self._awaits != "replies":
            return _lines(*self._stream.withdraw_drafts(), *self._last_lines(progress))
        if self._mode == "responseNodes":
            return _lines(*_lines_of(self.said(progress), reply.headers.get("location", "")))
        if not self._is_message(progress):
            return _lines()
        return self._stream.respond(progress)

    def _last_lines(self, progress: Progress) -> list[JsonObject]:
        if progress.has_failed or (progress.reply is not None and progress.reply.status >= 500):
            return [{"type": "error"}]
        if is_waiting(self._workflow, progress) and not self._is_late:
            return [{"type": "waiting"}]
        return [*_lines_of(self.said(progress)), {"type": "done"}]


def _is_for_visitor(progress: Progress, json: JsonObject) -> bool:
    """After a wait, an item may be the approver's request. Only an answer is shown of it."""
    is_answer = is_object(json) and ("output" in json or isinstance(answer_in(json), str))
    return is_answer and not progress.has_waited


def _lines_of(said: Said, link: str = "") -> Iterator[JsonObject]:
    if said.output:
        yield from ({"type": "begin"}, {"type": "item", "content": said.output}, {"type": "end"})
    if said.question:
        # The page may have been reached under another name than that of `--base-url`.
        path = urlsplit(link)._replace(scheme="", netloc="").geturl()
        yield {"type": "question", "link": path, **msgspec.to_builtins(said.question)}
    if said.visitor is not None:
        yield {"type": "visitor", "content": said.visitor}


def _lines(*lines: JsonObject) -> Response:
    body = "".join(f"{stringify(each)}\n" for each in lines)
    return Response(body, 200, AS_JSON | {"cache-control": "no-cache"})
