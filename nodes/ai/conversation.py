"""A conversation with a model for one item. Each turn is a recorded call."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

from ...engine.data import Digest
from ..http.decoding import quoted
from ..sdk.call_policy import CallPolicy, any_reply, any_request
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.json_input import storable
from ..sdk.step_host import Draft
from .attached import all_attached, lacking
from .drafts import Sending
from .messages import MODEL_CALL, Completion, Exchange, Message, Prompt, ToolDefinition
from .models.chat_model import ChatModel, Model

_TURNS = CallPolicy[Prompt, Exchange[Completion]]("reads", identity=any_request)
"""A turn is known by its order. Its prompt may read the clock, or a memory that others add to."""

CUT_SHORT = {"truncated": True}
"""What a node adds to an item whose text was cut short at the workflow's own limit."""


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
        self.tools = list(tools)
        self._last: Completion | None = None
        self.takes_cut_text = False
        """Set by a caller that marks its item with `CUT_SHORT` if it `has_cut_text`."""
        self.is_of_earlier_release = False
        """The last turn was recorded by a release that took cut and empty answers. The node may
        have gone on from it to other items, so it must not be refused now."""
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
        with_built_in_tools: bool = False,
    ) -> "Conversation":
        """With the node's model. The second one, if it has a fallback, answers when that fails."""
        attached = all_attached(context, "ai_languageModel", ChatModel)[: 1 + has_fallback]
        if not attached:
            raise lacking(context, "ai_languageModel")
        if has_fallback and len(attached) < 2:
            raise NodeError("Enable Fallback Model is on, but no second chat model is attached")
        models = [await each.behaviour.model(each.context, index) for each in attached]
        if with_built_in_tools:
            models = [each.with_built_in_tools() for each in models]
        return cls(context, index, models, tools)

    @property
    def first_model(self) -> Model:
        return self._models[0]

    @property
    def last_reply(self) -> Message:
        return self._last.message if self._last else Message("assistant")

    @property
    def was_cut_short(self) -> bool:
        return self._last is not None and self._last.is_cut_short

    @property
    def has_cut_text(self) -> bool:
        return self.takes_cut_text and self.was_cut_short

    async def say(
        self,
        messages: Sequence[Message],
        accept: Callable[[Message], bool] = any_reply,
        *,
        must_call_tool: bool = False,
        draft: Draft | None = None,
    ) -> Message:
        """The model's reply. A retry of the node asks again for one that `accept` refused.

        A reply that was cut short is a failure, unless the conversation `takes_cut_text` and it is
        text that has reached the workflow's own limit.

        With a `draft`, the reply is streamed into that. The log is the same with it as without.
        """
        if last := self._last:
            prompt = Prompt("", [last.message, *messages], after=last.prompt)
        else:
            prompt = Prompt("", list(messages), tools=self.tools)
        prompt = structs.replace(prompt, must_call_tool=must_call_tool)

        model, made = await self._first_to_answer(self._models, prompt, accept, draft)
        recorded = msgspec.json.decode(self._context.run.payloads.read(made.prompt), type=Prompt)
        self.is_of_earlier_release = not recorded.protocol
        if self._is_spoiled(made, model) and not self.is_of_earlier_release:
            raise ran_out(made.message)
        self._last = made
        self.sent += recorded.messages
        self.tools = recorded.tools or self.tools
        self._models = [each.going_on_from(recorded) for each in self._models]
        return made.message

    async def _first_to_answer(
        self,
        models: Sequence[Model],
        prompt: Prompt,
        accept: Callable[[Message], bool],
        draft: Draft | None,
    ) -> tuple[Model, Completion]:
        model, *others = models
        asked = {"model": model.name, "options": model.options, "protocol": model.protocol.name}
        try:
            return model, await model.api.call(
                self._index,
                MODEL_CALL,
                structs.replace(prompt, **asked),
                partial(self._send, model, draft),
                Completion,
                accept=lambda made: not self._is_spoiled(made, model) and accept(made.message),
                has_fallback=bool(others),
                policy=_TURNS,
            )
        except NodeError:
            if not others:
                raise
        return await self._first_to_answer(others, prompt, accept, draft)

    async def _send(
        self, model: Model, draft: Draft | None, client: Any, recorded: Prompt
    ) -> Completion:
        payloads, model = self._context.run.payloads, model.going_on_from(recorded)
        is_in_its_words = recorded.protocol == model.protocol.name
        whole = structs.replace(
            recorded,
            messages=[each.as_for(model.identity) for each in (*self.sent, *recorded.messages)],
            tools=recorded.tools or self.tools,
            options=recorded.options if is_in_its_words else model.options,
        )
        sending = None if draft is None else Sending(draft)
        made = await model.protocol.complete(client, whole, payloads, sending)
        # A stream may part the halves of an emoji, and Python does not join them again.
        made = msgspec.convert(storable(msgspec.to_builtins(made)), Completion)
        if sending:
            sending.finish(made.message.text)
        # These are the bytes of the call's own request, so they are not stored again.
        digest = payloads.write_json(recorded)
        return structs.replace(made, message=_labelled(made.message, model, digest), prompt=digest)

    def _is_spoiled(self, made: Completion, model: Model) -> bool:
        is_text = bool(made.message.text.strip()) and not made.message.calls
        return made.is_cut_short and not (self.takes_cut_text and model.has_own_limit and is_text)


def _labelled(message: Message, model: Model, prompt: Digest) -> Message:
    """Some servers give a call no id, and its result needs one that no remembered call has."""
    calls = [
        structs.replace(call, id=call.id or f"call_{prompt[:12]}_{position}")
        for position, call in enumerate(message.calls)
    ]
    has_kept = bool(message.kept) or any(call.kept for call in calls)
    return structs.replace(message, calls=calls, kept_for=model.identity if has_kept else "")


def ran_out(message: Message) -> NodeError:
    doing = "calling a tool" if message.calls else "its answer"
    written = f" It had written: {quoted(message.text)}" if message.text else ""
    return NodeError(
        f"The model ran out of tokens in the middle of {doing}",
        description=f"Raise the model node's limit on tokens, or ask for less.{written}",
    )
