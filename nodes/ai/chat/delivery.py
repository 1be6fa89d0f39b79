"""How the chat page gets the answer to a message, however long that takes.

The page gives each message a random id, and sends the header `Stepfold-Chat: VERB ID`. The id and
the session make the run's key, so a message runs once, and only its own session can ask about it.

- `send` starts the run, unless the key has one, and stays until the run answers or waits for long.
- `check` does the same, but never starts a run. So it needs neither the text nor the files.
- `await` is like `check`, and stays while the run waits.

The reply is in the lines of n8n's streams, whatever the response mode, and its last line has one of
the types `done`, `waiting`, `error` and `unknown`. A reply without that line was cut short.
"""

import re
from collections.abc import Callable
from functools import partial
from hashlib import sha256

from msgspec import structs

from ....engine.workflow import NodeName, Workflow
from ...builtin.web.listening import Generated, Progress, Rejection, Response, Taken, WebRequest
from ...builtin.web.replying import AS_JSON, Mode, Replying
from ...builtin.web.webhook import RESPOND
from ...sdk.items import Item
from ...sdk.values import JsonObject, is_object, stringify
from .messages import answer_in, is_waiting, text_in, text_of

HEADER = "stepfold-chat"
_ASKING = re.compile(r"(send|check|await) (\w{1,64})", re.ASCII)
_REPLYING = ("responseNode", "streaming")


def taken_from_page(request: WebRequest, item: Item, workflow: Workflow, mode: Mode) -> Taken:
    asking = _ASKING.fullmatch(request.headers[HEADER])
    # The server would prefer that key, and so look for the run outside the session.
    if asking is None or "idempotency-key" in request.headers:
        raise Rejection(400, "Stepfold-Chat takes a verb and an id, and no Idempotency-Key")
    verb, message_id = asking.groups()
    key = sha256(stringify([item.json.get("sessionId"), message_id]).encode()).hexdigest()
    return structs.replace(
        _Delivery(workflow, mode, is_late=verb == "await").taking(item),
        key=key,
        unless_repeat=None if verb == "send" else _lines({"type": "unknown"}),
    )


def answer_of(request: WebRequest, workflow: Workflow, mode: Mode, run_id: str) -> str:
    """What the page gets from that run, as far as the run has come."""
    answer = ""
    for is_late in (False, True):
        delivery = _Delivery(workflow, mode, is_late=is_late)
        told = request.told(run_id, delivery.taking(Item({})))
        answer = "".join(map(delivery.text_of, told)) or answer
        if not (told and is_waiting(workflow, told[-1])):
            break
    return answer


class _Delivery:
    """A *late* one goes on past the run's long waits, which other people may have answered.

    The workflow is the deployed one, so a run that began earlier may name nodes that it lacks.
    """

    def __init__(self, workflow: Workflow, mode: Mode, *, is_late: bool) -> None:
        self._workflow = workflow
        self._mode: Mode = mode
        self._is_late = is_late
        self._has_begun = False
        self._has_spoken = False

    def taking(self, item: Item) -> Taken:
        usual = Replying(self._mode).taking(item, self._workflow)
        return structs.replace(
            usual,
            respond=partial(self._respond, usual.respond),
            outwaits=self._outwaits,
        )

    def text_of(self, progress: Progress) -> str:
        """The last node answers only if no node has replied."""
        if progress.reply is not None:
            text = text_of(progress.reply, progress.payloads) if self._is_reply(progress) else ""
            self._has_spoken |= bool(text)
            return text
        last = progress.last
        is_over = not (progress.has_failed or is_waiting(self._workflow, progress))
        if (
            self._has_spoken
            or self._mode == "responseNode"
            or not (is_over and last and last.count)
        ):
            return ""
        json = progress.payloads.items(last)[0].json
        return text_in(json) if not self._is_late or self._is_for_visitor(progress, json) else ""

    def _outwaits(self, name: NodeName) -> bool:
        """After a Wait that answers with Respond to Webhook, the replies are for its own caller."""
        if not self._is_late or self._mode == "lastNode":
            return self._is_late
        node = self._workflow.nodes.get(name)
        return node is not None and node.parameters.get("responseMode") not in _REPLYING

    def _is_reply(self, progress: Progress) -> bool:
        """The pages of a form are replies too, for whoever fills it in."""
        node = self._workflow.nodes.get(progress.node or "")
        return node is not None and node.type == RESPOND

    def _is_for_visitor(self, progress: Progress, json: JsonObject) -> bool:
        """After a wait, an item may be the approver's request. Only an answer is shown of it."""
        node = self._workflow.nodes.get(progress.node or "")
        if node is not None and node.footprint.waits_for_callback:
            return False
        return is_object(json) and ("output" in json or isinstance(answer_in(json), str))

    def _respond(self, usual: Callable[[Progress], Response], progress: Progress) -> Response:
        reply = progress.reply
        if self._mode == "streaming":
            if not self._has_begun:
                self._has_begun = True
                return _lines()
            if reply is not None:
                response = usual(progress) if self._is_reply(progress) else Response()
                self._has_spoken |= isinstance(response, Generated)
                return response
        if progress.has_failed or (reply is not None and reply.status >= 500):
            return _lines({"type": "error"})
        if is_waiting(self._workflow, progress) and not self._is_late:
            return _lines({"type": "waiting"})
        return _lines({"type": "item", "content": self.text_of(progress)}, {"type": "done"})


def _lines(*lines: JsonObject) -> Response:
    body = "".join(f"{stringify(each)}\n" for each in lines)
    return Response(body, 200, AS_JSON | {"cache-control": "no-cache"})
