"""A hosted chat model. Its turns are in the journal just as those of a native one are."""

import re

from ...ai.api import Api
from ...ai.attached import all_attached
from ...ai.messages import Completion, Prompt
from ...ai.models.chat_model import ChatModel, ChatProtocol, Model, chosen, url_of
from ...sdk.context import Context
from ...sdk.host import Payloads
from ...sdk.parameters import Parameters
from ...sdk.step_host import Draft
from ...sdk.values import Value, is_object, to_text
from .adapters import Adapter

_LIMIT = re.compile(r"max\w*tokens|numPredict", re.IGNORECASE)
"""Vendors' nodes name their option for the length of an answer in several ways."""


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
        naming = Parameters[Value](Value, raw.get("model") or raw.get("modelName"))
        given = chosen(await naming.for_item(context, index))
        options = [*named] if is_object(named := raw.get("options")) else []
        return Model(
            to_text(given or self.node.name),
            {},
            Api(context, retries=0),  # LangChain tries a request again by itself, within the call
            ChatProtocol("langchain", complete),
            has_own_limit=any(map(_LIMIT.match, options)),
        )
