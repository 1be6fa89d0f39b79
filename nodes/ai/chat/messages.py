"""A visitor's message as an item, and the workflow's answer to it."""

from contextlib import suppress
from itertools import chain

import msgspec
from msgspec import structs

from ....engine.workflow import Workflow
from ...builtin.web import bodies, parts
from ...builtin.web.listening import Progress, Rejection, Response, Taken, WebRequest
from ...builtin.web.reply_bytes import values_of
from ...builtin.web.streaming import Stream, generated
from ...sdk.attachments import facts_of_file
from ...sdk.context import Context
from ...sdk.host import Payloads
from ...sdk.items import Item
from ...sdk.values import UNDEFINED, Value, is_object, stringify

_ANSWER_FIELDS = ("output", "text", "message")
"""Where a chat looks for the text of an answer."""

_FILE_FACTS = ("fileName", "fileSize", "fileType", "mimeType", "fileExtension")

_PENDING = "Your message has been received. It will take a while to deal with."

CUT_SHORT_NOTE = "\n\n[This answer was cut short.]"
"""For someone who is shown only a model's text, and not its item's field `truncated`."""


async def message_in(context: Context, request: WebRequest) -> Item:
    if bodies.content_type(request).name != bodies.MULTIPART:
        body = await bodies.parsed(context, request)
        if body is not UNDEFINED and not is_object(body):
            raise Rejection(400, 'A message is an object, such as {"chatInput": "Hello"}')
        return Item(body if is_object(body) else {})

    form = await parts.parts_of(request)
    stored = await parts.stored(context, request, form.uploads)
    files = {f"data{index}": file for index, file in enumerate(stored)}
    json = bodies.flattened(form.fields)
    if files:
        json["files"] = [
            facts_of_file(file, *_FILE_FACTS) | {"binaryKey": field}
            for field, file in files.items()
        ]
    return Item(json, binary=files or None)


def answer_in(json: Value) -> Value:
    """What a chat shows of an item."""
    if not is_object(json):
        return json
    answer = next((json[name] for name in _ANSWER_FIELDS if name in json), json)
    is_cut_short = isinstance(answer, str) and json.get("truncated") is True
    return f"{answer}{CUT_SHORT_NOTE}" if is_cut_short else answer


def text_in(json: Value) -> str:
    answer = answer_in(json)
    return answer if isinstance(answer, str) else stringify(answer)


def text_of(reply: Response, payloads: Payloads) -> str:
    """What a chat shows of a reply. A text may be the JSON of an item."""

    def text(piece: Value) -> str:
        if isinstance(piece, str) and piece.lstrip().startswith("{"):
            with suppress(msgspec.DecodeError, RecursionError):
                return text_in(msgspec.json.decode(piece))
        return text_in(piece)

    return "".join(map(text, values_of(reply, payloads)))


def is_waiting(workflow: Workflow, progress: Progress) -> bool:
    """Whether the last items are the input of a wait, which may hold anything that the run knows.

    With parallel branches, they still are once the wait has ended, since what follows it belongs
    to whoever ended it.
    """
    if progress.is_waiting or progress.has_failed or not (progress.last and progress.last.count):
        return progress.is_waiting
    links = workflow.outgoing.get(progress.node or "", ())
    fed = (workflow.nodes[each.target] for each in links if each.output == 0)
    return workflow.max_parallel > 1 and any(node.footprint.has_own_caller for node in fed)


def as_whole_reply(taken: Taken, workflow: Workflow) -> Taken:
    """For a program. It is never sent the input of a node that waits."""

    def respond(progress: Progress) -> Response:
        is_pending = is_waiting(workflow, progress)
        return Response({"message": _PENDING}, 202) if is_pending else taken.respond(progress)

    return structs.replace(taken, respond=respond, is_chat=True)


def as_stream(taken: Taken, workflow: Workflow) -> Taken:
    """It ends with the last node's answer if no node has streamed one, so that none is silent."""
    stream = Stream(workflow, {})

    def respond(progress: Progress) -> Response:
        if progress.node is None or progress.reply is not None:
            return stream.respond(progress)
        reply, last = None, progress.last
        if is_waiting(workflow, progress):
            reply = Response(_PENDING)
        elif last and last.count and not (stream.has_spoken or progress.has_failed):
            reply = Response(answer_in(progress.payloads.items(last)[0].json))
        last_words = structs.replace(progress, reply=reply)
        return generated(chain(stream.withdraw_drafts(), stream.lines(last_words)))

    return structs.replace(taken, respond=respond)
