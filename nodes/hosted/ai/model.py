"""A hosted chat model. Its turns are in the journal just as those of a native one are."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar, cast

from ...ai.attached import all_attached
from ...ai.drafts import Draft
from ...ai.messages import Completion, Exchange, Prompt
from ...ai.models.chat_model import ChatModel, ChatProtocol, Model, chosen, url_of
from ...ai.sdk_calls import Api
from ...sdk.call_policy import READS, CallPolicy, any_reply
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value, is_object, to_text
from .adapters import Adapter

Q = TypeVar("Q")
T = TypeVar("T")


_LIMIT = re.compile(r"max\w*tokens|numPredict", re.IGNORECASE)
"""Vendors' nodes name their option for the length of an answer in several ways."""


class _Name(Fields, frozen=True):
    model: Value = None


class HostedModel(Adapter, ChatModel):
    async def model(self, context: Context, index: int) -> Model:
        use = self._use(context, index)
        if use.has_model and (name := await use.call("choose", str)):
            # It only chooses among its own models, as Model Selector does.
            models = all_attached(context, "ai_languageModel", ChatModel)
            found = next(each for each in models if each.context.node.name == name)
            return await found.behaviour.model(found.context, index)

        async def complete(
            _client: object, prompt: Prompt, payloads: Payloads, _draft: Draft | None
        ) -> Completion:
            """It does not stream, so a draft gets the whole reply at the end."""
            files = [[url_of(a, payloads) for a in each.attachments] for each in prompt.messages]
            return await use.perform("chat", Completion, {"prompt": prompt, "files": files})

        raw = self.node.parameters
        naming = Parameters(_Name, {"model": raw.get("model") or raw.get("modelName")})
        given = chosen((await naming.for_item(context, index)).model)
        options = [*named] if is_object(named := raw.get("options")) else []
        return _Model(
            to_text(given or self.node.name),
            {},
            cast(Api, _Turns(context)),
            ChatProtocol("langchain", complete),
            has_own_limit=any(map(_LIMIT.match, options)),
        )


class _Model(Model):
    @property
    def identity(self) -> str:
        return f"{self.api.context.node.type}/{self.name}/"


@dataclass(frozen=True)
class _Turns:
    """Takes the place of an `Api`. LangChain tries a request again by itself, within the call."""

    context: Context

    async def call(
        self,
        index: int,
        kind: str,
        request: Q,
        send: Callable[[Any, Q], Awaitable[T]],
        reply_type: type[T],
        *,
        accept: Callable[[T], bool] = any_reply,
        has_fallback: bool = False,
        policy: CallPolicy[Q, Exchange[T]] = READS,
    ) -> T:
        async def exchange(recorded: Q, _key: str) -> Exchange[T]:
            try:
                value = await send(None, recorded)
            except NodeError as error:
                return Exchange(error=error.failure, stands=has_fallback)
            return Exchange(value, stands=accept(value))

        host, name, stands = self.context.host, self.context.node.name, attrgetter("stands")
        host.note_use(name)
        made = await host.call(
            index, kind, request, exchange, Exchange[reply_type], stands, policy=policy, by=name
        )
        if made.error:
            raise NodeError.of(made.error)
        assert made.value is not None
        return made.value
