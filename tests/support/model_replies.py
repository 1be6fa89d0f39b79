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
    history = "messages"

    def streams(self, body):
        return body.get("stream")

    def answer(self, body, parts, closing):
        text = "".join(part for part in parts if isinstance(part, str))
        named = [each for part in parts if isinstance(part, Calls) for each in part]
        turn = len(body[self.history])
        whole = self.whole(body, text, [(f"call_{turn}_{n}", *c) for n, c in enumerate(named)])
        if not self.streams(body):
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


class Responses(Form):
    history = "input"

    def whole(self, body, text, called):
        part = {"type": "output_text", "text": text, "annotations": []}
        items = [{"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}]
        items = items if text else []
        for id, name, given in called:
            call = {"id": f"fc_{id}", "call_id": id, "name": name, "arguments": _written(given)}
            items.append({"type": "function_call", **call})
        return {
            "id": "resp_1",
            "object": "response",
            "model": body["model"],
            "status": "completed",
            "error": None,
            "output": items,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def opening(self, whole):
        begun = whole | {"status": "in_progress", "output": [], "usage": None}
        return [{"type": "response.created", "response": begun}]

    def piece(self, text):
        return {"type": "response.output_text.delta", "item_id": "msg_1", "delta": text}

    def ending(self, body, whole):
        for index, item in enumerate(whole["output"]):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": whole}


class Gemini(Form):
    history = "contents"

    def __init__(self, is_streamed):
        self._is_streamed = is_streamed

    def streams(self, body):
        return self._is_streamed

    def reply(self, parts, **candidate):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]}

    def whole(self, body, text, called):
        parts = [{"text": text}] if text else []
        parts += [{"functionCall": {"name": name, "args": given}} for _, name, given in called]
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        return self.reply(parts, finishReason="STOP") | {"usageMetadata": usage}

    def piece(self, text):
        return self.reply([{"text": text}])

    def ending(self, body, whole):
        called = [each for each in whole["candidates"][0]["content"]["parts"] if "text" not in each]
        return [whole | self.reply(called or [{"text": ""}], finishReason="STOP")]


class Ollama(Form):
    content_type = "application/x-ndjson"

    def whole(self, body, text, called):
        message = {"role": "assistant", "content": text}
        if called:
            message["tool_calls"] = [
                {"function": {"name": n, "arguments": a}} for _, n, a in called
            ]
        counts = {"prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
        return {"message": message, "done": True, "done_reason": "stop", **counts}

    def piece(self, text):
        return {"message": {"role": "assistant", "content": text}, "done": False}

    def ending(self, body, whole):
        yield {"message": whole["message"] | {"content": ""}, "done": False}
        yield whole | {"message": {"role": "assistant", "content": ""}}

    def framed(self, event):
        return json.dumps(event, ensure_ascii=False).encode() + b"\n"


FORMS = {
    "completions": ChatCompletions(),
    "messages": Messages(),
    "responses": Responses(),
    "generateContent": Gemini(is_streamed=False),
    "streamGenerateContent": Gemini(is_streamed=True),
    "chat": Ollama(),
}
"""By the end of the path that is asked."""
