"""A visitor's message as an item, and the workflow's answer to it."""

from collections.abc import Callable

from msgspec import structs

from ...builtin.web import bodies, parts
from ...builtin.web.listening import Generated, Progress, Rejection, Response, WebRequest
from ...builtin.web.reply_bytes import values_of
from ...sdk.attachments import facts_of_file
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.values import UNDEFINED, Value, is_object, stringify

_ANSWER_FIELDS = ("output", "text", "message")
"""Where a chat looks for the text of an answer."""

_FILE_FACTS = ("fileName", "fileSize", "fileType", "mimeType", "fileExtension")

_PENDING = "Your message has been received. It will take a while to deal with."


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
    return next((json[name] for name in _ANSWER_FIELDS if is_object(json) and name in json), json)


def text_of(progress: Progress) -> str:
    """What a chat shows of a reply, or of the last node of a run that has succeeded."""
    if (reply := progress.reply) is not None:
        pieces = values_of(reply, progress.payloads)
    elif progress.last and progress.last.count and not (progress.is_waiting or progress.has_failed):
        pieces = [progress.payloads.items(progress.last)[0].json]
    else:
        return ""
    answers = map(answer_in, pieces)
    return "".join(each if isinstance(each, str) else stringify(each) for each in answers)


def whole_reply(respond: Callable[[Progress], Response], progress: Progress) -> Response:
    """The input of a node that waits is no answer, and may hold anything that the run knows."""
    return Response({"message": _PENDING}, 202) if progress.is_waiting else respond(progress)


class Stream:
    """Ends with the last node's answer if no node has streamed one, so that none is silent."""

    def __init__(self, respond: Callable[[Progress], Response]) -> None:
        self._respond = respond
        self._has_spoken = False

    def respond(self, progress: Progress) -> Response:
        if progress.last and progress.last.count and not self._has_spoken:
            json = (
                _PENDING if progress.is_waiting else progress.payloads.items(progress.last)[0].json
            )
            progress = structs.replace(progress, reply=Response(answer_in(json)))
        response = self._respond(progress)
        self._has_spoken |= isinstance(response, Generated)
        return response
