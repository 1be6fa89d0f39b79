import re
from typing import Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.values import JsonObject, to_json
from .. import vendors
from ..sdk_calls import SdkApi, VendorNode
from .anthropic_protocol import messages_api
from .chat_model import TIMEOUT_MS, ChatModel, Model, chosen, given, positive

_USUAL_MODELS = {
    1: "claude-3-5-sonnet-20240620",
    1.1: "claude-3-5-sonnet-20240620",
    1.2: "claude-3-5-sonnet-20240620",
    1.3: "claude-sonnet-4-5-20250929",
    1.4: "claude-sonnet-4-6",
    1.5: "claude-sonnet-4-6",
    1.6: "claude-sonnet-5",
}
"""What a file of each version means if it names none."""


_USUAL_MAX_TOKENS = 4096
_MAX_TOKENS = {
    re.compile(r"claude-(opus-[45]|sonnet-4|haiku-4-5|fable-5|mythos-(5|preview))"): 16384,
    re.compile(r"claude-3-(7-sonnet|5-sonnet|5-haiku)"): 8192,
}
"""What n8n asks of each family if the node sets no limit, and thinking is not turned on."""

_REFUSES_SAMPLING = re.compile(r"claude-(?!2|instant|3|sonnet-4|haiku-4|opus-4(-[0-6])?(-\d{8})?$)")
"""All from Opus 4.7 on. A name of another form is a gateway's, which is sent what it is given."""


class _Options(Options, frozen=True):
    max_tokens_to_sample: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    thinking: bool | None = None
    """The switch of the versions before 1.5."""
    thinking_mode: Literal["", "disabled", "adaptive", "manual"] = ""
    thinking_budget: int = 1024
    effort: str = "medium"
    prompt_caching: Literal["disabled", "5m", "1h"] = "disabled"
    streaming: bool = False

    def mode(self, version: float) -> str:
        """Empty if the model is left to decide, and some then think."""
        if version >= 1.5 or self.thinking is None:
            return self.thinking_mode
        return "manual" if self.thinking else "disabled"

    def body(self, model: str, mode: str) -> JsonObject:
        limit = positive(self.max_tokens_to_sample) or self._usual_limit(model, mode)
        body: JsonObject = {"max_tokens": limit}
        if self.prompt_caching != "disabled":
            body["cache_control"] = {"type": "ephemeral", "ttl": self.prompt_caching}
        # A model that thinks takes no settings for sampling.
        if mode == "adaptive":
            effort = {"effort": self.effort}
            return body | {"thinking": {"type": "adaptive"}, "output_config": effort}
        if mode == "manual":
            return body | {"thinking": {"type": "enabled", "budget_tokens": self.thinking_budget}}
        if mode == "disabled":
            body["thinking"] = {"type": "disabled"}
        if _REFUSES_SAMPLING.match(model):
            return body
        top_k = positive(self.top_k)
        return body | given(temperature=self.temperature, top_k=top_k, top_p=self.top_p)

    def _usual_limit(self, model: str, mode: str) -> int:
        if mode == "manual" and self.thinking_budget >= _USUAL_MAX_TOKENS:
            # The API refuses a limit that the budget would use up.
            return self.thinking_budget + _USUAL_MAX_TOKENS
        if mode in ("adaptive", "manual"):
            return _USUAL_MAX_TOKENS
        limits = (limit for family, limit in _MAX_TOKENS.items() if family.match(model))
        return next(limits, _USUAL_MAX_TOKENS)


class _Settings(Fields, frozen=True):
    model: str = ""
    options: _Options = _Options()


class AnthropicChat(VendorNode, ChatModel):
    """One of Anthropic's Claude models, with or without thinking."""

    title = "Anthropic Chat Model"
    versions = tuple(_USUAL_MODELS)
    vendor = vendors.ANTHROPIC

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        name = chosen(node.parameters.get("model")) or _USUAL_MODELS[node.version]
        self._settings = Parameters(_Settings, node.parameters | {"model": name})

    async def model(self, context: Context, index: int) -> Model:
        settings = await self._settings.for_item(context, index)
        api = SdkApi(context, self.vendor, timeout_ms=TIMEOUT_MS)
        name, options = settings.model, settings.options
        mode = options.mode(self.node.version)
        return Model(
            name,
            to_json(options.body(name, mode)),
            api,
            messages_api(always_streams=options.streaming),
            may_answer_in_json=mode == "manual",
            has_own_limit=positive(options.max_tokens_to_sample) is not None,
        )
