"""Marks the answers of the vendors' own nodes that were cut short.

With Simplify Output on, as it is by default, some of these nodes drop the reason to stop. The
journal has the vendor's whole reply, so it is read there.
"""

import msgspec

from ..http.messages import Reply
from ..sdk.context import Context
from ..sdk.items import Outputs
from ..sdk.json_input import json_or
from ..sdk.paths import get_field
from ..sdk.values import is_object
from .look_ups import KIND

_REASONS = {
    "stop_reason": ("max_tokens", "model_context_window_exceeded"),
    "choices[0].finish_reason": ("length",),
    "incomplete_details.reason": ("max_output_tokens",),
    "candidates[0].finishReason": ("MAX_TOKENS",),
    "done_reason": ("length",),
}
"""Where the protocols of Anthropic, OpenAI (two of them), Gemini and Ollama say so."""

_MAX_ANSWER_BYTES = 4_000_000
"""A larger reply is a picture or a video, and is not worth reading again."""


def mark_cut_short(context: Context, outputs: Outputs) -> None:
    from ..ai.conversation import CUT_SHORT

    cut = _items_cut_short(context)
    for item in (item for items in outputs for item in items) if cut else ():
        if is_object(item.json) and any(link.item in cut for link in item.links):
            item.json |= CUT_SHORT


def _items_cut_short(context: Context) -> set[int]:
    """An item's last call has its answer."""
    payloads, calls = context.run.payloads, context.host.history.calls
    last = {at[0]: calls[at] for at in sorted(calls) if calls[at].started.kind == KIND}
    cut: set[int] = set()
    for index, call in last.items():
        if call.finished and call.outcome == "succeeded":
            reply = msgspec.json.decode(payloads.read(call.finished.reply), type=Reply)
            if reply.size is not None and reply.size <= _MAX_ANSWER_BYTES:
                body = json_or(payloads.read(reply.body), None)
                if any(get_field(body, path) in words for path, words in _REASONS.items()):
                    cut.add(index)
    return cut
