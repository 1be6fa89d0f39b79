"""Which payloads an event names, what each must hold, and which payloads those name in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ...engine import events as e
from ...engine.data import Batch, Digest
from ...engine.reasons import CodeChanged, RequestChanged
from ...nodes.ai.messages import Completion, Prompt
from ...nodes.http.messages import FileBody, MultipartBody, Reply, Request
from ...nodes.sdk.errors import Failure
from ...nodes.sdk.items import File, Item
from ...nodes.sdk.step_host import ChildRequest, ChildResult


class Reference(NamedTuple):
    digest: Digest | None
    decode: Callable[[bytes], object] | None = None
    """Raises `msgspec.DecodeError` if the payload has the wrong form."""


Named = Iterable[Reference | Batch]


def named_by(event: e.Event) -> Named:
    """An event that only passes items on, from a task or a callback, names nothing new."""
    match event:
        case e.TaskRecorded():
            return [*event.outputs, *_in_notes(event.notes), Reference(event.error, _failure)]
        case e.ResultDeferred():
            return named_by(event.result)
        case e.NodeEnqueued():
            return [fed.items for fed in event.inputs if fed.source is None]
        case e.InputParked(fed=fed) if fed.source is None:
            return [fed.items]
        case e.NodeSkipped():
            return _in_notes(event.notes)
        case e.AttemptFailed():
            return [Reference(event.error, _failure), Reference(event.console, _console)]
        case e.CallStarted():
            return [Reference(event.request, _call)]
        case e.CallFinished():
            return [Reference(event.reply, _failure if event.result == "no reply" else _call)]
        case e.CallPrepared():
            return [Reference(event.receipt)]
        case e.RunHeld(reason=RequestChanged(asked=asked)):
            return [Reference(asked, _call)]
        case e.RunHeld(reason=CodeChanged(details=error)) | e.SignalDropped(error=error):
            return [Reference(error, _failure)]
        case e.StepRequested():
            return [event.input]
        case e.ProgressReported():
            return [Reference(event.labels, _labels)]
        case e.RunReleased(arrival=e.Arrival(reply=reply)):
            return [Reference(reply)]
        case e.Replied():
            return [Reference(event.reply, _call)]
        case e.RunSuspended():
            return [Reference(event.details)]
        case e.RunResumed(items=Batch() as items) | e.CallbackAccepted(e.Callback(items=items)):
            return [items]
        case e.RunForked():
            return event.pinned.values()
        case e.RunStarted():
            return [*event.pinned.values(), Reference(event.key), *_in_reuse(event.reuse)]
        case _:
            return ()


def files_in(items: Iterable[Item]) -> Iterator[Reference]:
    return (Reference(file.payload) for item in items for file in (item.binary or {}).values())


def _in_notes(notes: e.Notes) -> Named:
    if notes == e.NO_NOTES:
        return ()
    return [
        Reference(notes.memory, _memory),
        Reference(notes.labels, _labels),
        Reference(notes.console, _console),
        Reference(notes.seen, _memory),
    ]


def _in_reuse(reuse: e.Reuse | None) -> Named:
    for tasks in reuse.tasks.values() if reuse else ():
        for task in tasks:
            yield from (*task.outputs, *_in_notes(task.notes))


_failure = msgspec.json.Decoder(Failure).decode
_console = msgspec.json.Decoder(list[str]).decode
_labels = msgspec.json.Decoder(dict[str, str]).decode
_memory = msgspec.json.Decoder(dict[str, Any]).decode


class _Answered(Struct):
    value: Completion


def _call(data: bytes) -> object:
    """Each kind of call has forms of its own. These are the ones that name other payloads."""
    for form in (Reply, Request, ChildResult, ChildRequest, Prompt, _Answered):
        with suppress(msgspec.ValidationError):
            return msgspec.json.decode(data, type=form)
    return None


def named_in_message(message: object) -> Named:
    match message:
        case Reply():
            return [Reference(message.body)]
        case Request(body=FileBody(file)):
            return [Reference(file.payload)]
        case Request(body=MultipartBody(parts)):
            return [Reference(part.payload) for _, part in parts if isinstance(part, File)]
        case ChildResult():
            return files_in(item for items in message.outputs or () for item in items)
        case ChildRequest():
            return [message.items]
        case Prompt():
            sources = (each.source for said in message.messages for each in said.attachments)
            return [Reference(source.payload) for source in sources if isinstance(source, File)]
        case _Answered():
            return [Reference(message.value.prompt)]
        case _:
            return ()
