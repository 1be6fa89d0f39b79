"""How each vendor writes a reply, whole and as a stream. `models.py` has the server."""

import json
import threading

from .http import HANG_UP, Answer

INPUT_TOKENS, OUTPUT_TOKENS = 10, 3
"""What each reply says that it cost."""

END = object()
"""Ends a stream properly as far as HTTP goes, but without its last event."""


class Calls(list):
    pass


class Pieces(list):
    pass


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Form:
    """A protocol. Its stream is `opening`, a `piece` for each part of the text, and `ending`."""

    content_type = "text/event-stream"

    def answer(self, body, parts, closing):
        text = "".join(part for part in parts if isinstance(part, str))
        named = [each for part in parts if isinstance(part, Calls) for each in part]
        turn = len(body["messages"])
        whole = self.whole(body, text, [(f"call_{turn}_{n}", *c) for n, c in enumerate(named)])
        if not body.get("stream"):
            return whole
        chunks = self._chunks(body, whole, parts, closing)
        return Answer(chunks, headers={"Content-Type": self.content_type})

    def _chunks(self, body, whole, parts, closing):
        yield from map(self.framed, self.opening(whole))
        for part in parts:
            if isinstance(part, threading.Event):
                while not (part.wait(0.01) or closing.is_set()):
                    pass
            elif part is END:
                return
            elif part is HANG_UP:
                yield part
            elif not isinstance(part, Calls):
                yield self.framed(self.piece(part) if isinstance(part, str) else part)
        yield from map(self.framed, self.ending(body, whole))

    def opening(self, whole):
        return []

    def framed(self, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {_written(event)}\n\n".encode()


class ChatCompletions(Form):
    def whole(self, body, text, called):
        message = {"role": "assistant", "content": text or None}
        if called:
            message["tool_calls"] = [
                {
                    "id": id,
                    "type": "function",
                    "function": {"name": n, "arguments": _written(given)},
                }
                for id, n, given in called
            ]
        reason = "tool_calls" if called else "stop"
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
        }

    def chunk(self, finish_reason=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}

    def opening(self, whole):
        return [self.chunk(role="assistant", content="")]

    def piece(self, text):
        return self.chunk(content=text)

    def ending(self, body, whole):
        (choice,) = whole["choices"]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            function = call["function"] | {"arguments": ""}
            yield self.chunk(tool_calls=[call | {"index": index, "function": function}])
            for half in _halves(call["function"]["arguments"]):
                yield self.chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
        yield self.chunk(choice["finish_reason"])
        if body.get("stream_options", {}).get("include_usage"):
            yield self.chunk() | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Messages(Form):
    def whole(self, body, text, called):
        blocks = [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "tool_use", "id": id, "name": n, "input": i} for id, n, i in called]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": blocks,
            "stop_reason": "tool_use" if called else "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def _block(self, stage, index, **fields):
        return {"type": f"content_block_{stage}", "index": index, **fields}

    def opening(self, whole):
        usage = whole["usage"] | {"output_tokens": 1}
        begun = whole | {"content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": begun}
        if any(block["type"] == "text" for block in whole["content"]):
            yield self._block("start", 0, content_block={"type": "text", "text": ""})

    def piece(self, text):
        return self._block("delta", 0, delta={"type": "text_delta", "text": text})

    def ending(self, body, whole):
        for index, block in enumerate(whole["content"]):
            if block["type"] == "tool_use":
                yield self._block("start", index, content_block=block | {"input": {}})
                for half in _halves(_written(block["input"])):
                    delta = {"type": "input_json_delta", "partial_json": half}
                    yield self._block("delta", index, delta=delta)
            yield self._block("stop", index)
        delta, usage = {"stop_reason": whole["stop_reason"]}, {"output_tokens": OUTPUT_TOKENS}
        yield {"type": "message_delta", "delta": delta, "usage": usage}
        yield {"type": "message_stop"}


FORMS = {"completions": ChatCompletions(), "messages": Messages()}
"""By the end of the path that is asked."""
