from typing import ClassVar, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.values import JsonObject, to_json
from .. import vendors
from ..sdk_calls import Api
from .anthropic_protocol import complete
from .chat_model import TIMEOUT_MS, ChatModel, Model, chosen, given, positive

_USUAL_MODELS = {
    1: "claude-2",
    1.1: "claude-3-sonnet-20240229",
    1.2: "claude-3-5-sonnet-20240620",
    1.3: "claude-sonnet-4-5-20250929",
    1.4: "claude-sonnet-4-6",
    1.5: "claude-sonnet-4-6",
    1.6: "claude-sonnet-5",
}
"""What a file of each version means if it names none."""


class _Options(Options, frozen=True):
    ignored: ClassVar[frozenset[str]] = frozenset({"streaming"})

    max_tokens_to_sample: int = 4096
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    thinking: bool = False
    thinking_mode: Literal["disabled", "adaptive", "manual"] = "disabled"
    thinking_budget: int = 1024
    effort: str = "medium"
    prompt_caching: Literal["disabled", "5m", "1h"] = "disabled"

    def body(self) -> JsonObject:
        body: JsonObject = {"max_tokens": self.max_tokens_to_sample}
        if self.prompt_caching != "disabled":
            body["cache_control"] = {"type": "ephemeral", "ttl": self.prompt_caching}
        # A model that thinks takes no settings for sampling.
        if self.thinking_mode == "adaptive":
            effort = {"effort": self.effort}
            return body | {"thinking": {"type": "adaptive"}, "output_config": effort}
        if self.thinking or self.thinking_mode == "manual":
            return body | {"thinking": {"type": "enabled", "budget_tokens": self.thinking_budget}}
        top_k = positive(self.top_k)
        return body | given(temperature=self.temperature, top_k=top_k, top_p=self.top_p)


class _Settings(Fields, frozen=True):
    model: str = ""
    options: _Options = _Options()


class AnthropicChat(ChatModel):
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
        api = Api(context, self.vendor, timeout_ms=TIMEOUT_MS)
        return Model(settings.model, to_json(settings.options.body()), api, complete)
