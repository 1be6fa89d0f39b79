"""A conversation with a model for one item. Each turn is a recorded call."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import structs

from ..sdk.call_policy import CallPolicy, any_reply, any_request
from ..sdk.context import Context
from ..sdk.errors import NodeError
from .attached import all_attached, lacking
from .drafts import Draft, Sending
from .messages import MODEL_CALL, Completion, Exchange, Message, Prompt, ToolDefinition
from .models.chat_model import ChatModel, Model

_TURNS = CallPolicy[Prompt, Exchange[Completion]]("reads", identity=any_request)
"""A turn is known by its order. Its prompt may read the clock, or a memory that others add to."""


class Conversation:
    def __init__(
        self,
        context: Context,
        index: int,
        models: Sequence[Model],
        tools: Sequence[ToolDefinition] = (),
    ) -> None:
        self._context = context
        self._index = index
        self._models = models
        self._tools = list(tools)
        self._last: Completion | None = None
        self.sent: list[Message] = []
        """As the log has them."""

    @classmethod
    async def begin(
        cls,
        context: Context,
        index: int,
        tools: Sequence[ToolDefinition] = (),
        *,
        has_fallback: bool = False,
    ) -> "Conversation":
        """With the node's model. The second one, if it has a fallback, answers when that fails."""
        attached = all_attached(context, "ai_languageModel", ChatModel)[: 1 + has_fallback]
        if not attached:
            raise lacking(context, "ai_languageModel")
        if has_fallback and len(attached) < 2:
            raise NodeError("Enable Fallback Model is on, but no second chat model is attached")
        models = [await each.behaviour.model(each.context, index) for each in attached]
        return cls(context, index, models, tools)

    @property
    def answers_in_json(self) -> bool:
        return self._models[0].answers_in_json

    @property
    def was_cut_short(self) -> bool:
        return self._last is not None and self._last.is_cut_short

    async def say(
        self,
        messages: Sequence[Message],
        accept: Callable[[Message], bool] = any_reply,
        *,
        must_call_tool: bool = False,
        draft: Draft | None = None,
    ) -> Message:
        """The model's reply. A retry of the node asks again for one that `accept` refused.

        With a `draft`, the reply is streamed into that. The log is the same with it as without.
        """
        if last := self._last:
            prompt = Prompt("", [last.message, *messages], after=last.prompt)
        else:
            prompt = Prompt("", list(messages), tools=self._tools)
        prompt = structs.replace(prompt, must_call_tool=must_call_tool)

        self._last = await self._first_to_answer(self._models, prompt, accept, draft)
        recorded = msgspec.json.decode(
            self._context.run.payloads.read(self._last.prompt), type=Prompt
        )
        self.sent += recorded.messages
        self._tools = recorded.tools or self._tools
        return self._last.message

    async def _first_to_answer(
        self,
        models: Sequence[Model],
        prompt: Prompt,
        accept: Callable[[Message], bool],
        draft: Draft | None,
    ) -> Completion:
        model, *others = models
        payloads = self._context.run.payloads

        async def send(client: Any, recorded: Prompt) -> Completion:
            messages, tools = [*self.sent, *recorded.messages], recorded.tools or self._tools
            whole = structs.replace(recorded, messages=messages, tools=tools)
            sending = None if draft is None else Sending(draft)
            made = await model.complete(client, whole, payloads, sending)
            if sending:
                sending.finish(made.message.text)
            # These are the bytes of the call's own request, so they are not stored again.
            digest = payloads.write_json(recorded)
            return structs.replace(made, message=self._with_ids(made.message), prompt=digest)

        try:
            return await model.api.call(
                self._index,
                MODEL_CALL,
                structs.replace(prompt, model=model.name, options=model.options),
                send,
                Completion,
                accept=lambda made: accept(made.message),
                has_fallback=bool(others),
                policy=_TURNS,
            )
        except NodeError:
            if not others:
                raise
        return await self._first_to_answer(others, prompt, accept, draft)

    def _with_ids(self, message: Message) -> Message:
        """Some servers give a call no id, and its result needs one."""
        calls = [
            structs.replace(call, id=call.id or f"call_{len(self.sent)}_{position}")
            for position, call in enumerate(message.calls)
        ]
        return structs.replace(message, calls=calls)
