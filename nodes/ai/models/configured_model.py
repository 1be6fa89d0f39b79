"""What the chat models have in common that are set up by a name and a collection of options."""

import re
from typing import ClassVar, Literal

from msgspec import field

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.parameters import Options, Parameters
from ...sdk.values import JsonObject, to_json
from .. import vendors
from ..sdk_calls import SdkApi, VendorNode
from .chat_model import TIMEOUT_MS, ChatModel, ChatProtocol, Model, chosen, given, positive
from .openai_protocol import Completions

REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
"""These refuse `max_tokens`, which is all that many other servers know."""


class CommonOptions(Options, frozen=True):
    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    max_tokens: int | None = None
    response_format: Literal["text", "json_object"] = "text"
    timeout: float = TIMEOUT_MS
    max_retries: int = 2
    base_url: str = field(default="", name="baseURL")

    @property
    def token_limit(self) -> int | None:
        return positive(self.max_tokens)

    @property
    def wants_json(self) -> bool:
        return self.response_format == "json_object"

    def body(self, model: str) -> JsonObject:
        """For Chat Completions, unless the node has another protocol."""
        return given(
            temperature=self.temperature,
            top_p=self.top_p,
            frequency_penalty=self.frequency_penalty,
            presence_penalty=self.presence_penalty,
            response_format={"type": "json_object"} if self.wants_json else None,
            **{self._limit_field(model): self.token_limit},
        )

    def _limit_field(self, model: str) -> str:
        return "max_completion_tokens" if REASONING_MODEL.match(model) else "max_tokens"


class ConfiguredModel(VendorNode, ChatModel):
    protocol: ClassVar[ChatProtocol] = Completions().protocol
    options: ClassVar[type[CommonOptions]] = CommonOptions
    name_parameter: ClassVar[str] = "model"
    usual_model: ClassVar[str]

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        name = chosen(node.parameters.get(self.name_parameter))
        self._name = Parameters(str, name or self._usual_model())
        self._options = Parameters(self.options, node.parameters.get("options") or {})

    def _usual_model(self) -> str:
        return self.usual_model

    def _vendor_of(self, model: str) -> vendors.Vendor:
        return self.vendor

    def _may_answer_in_json(self, model: str) -> bool:
        return False

    async def model(self, context: Context, index: int) -> Model:
        return self._model(context, *await self._settings(context, index))

    async def _settings(self, context: Context, index: int) -> tuple[str, CommonOptions]:
        name = await self._name.for_item(context, index)
        return name, await self._options.for_item(context, index)

    def _model(self, context: Context, name: str, options: CommonOptions) -> Model:
        vendor = self._vendor_of(name)
        api = SdkApi(
            context, vendor, options.base_url, options.timeout, retries=options.max_retries
        )
        body = to_json(options.body(name))
        return Model(
            name,
            body,
            api,
            self.protocol,
            answers_in_json=options.wants_json or "response_format" in body,
            may_answer_in_json=self._may_answer_in_json(name),
            has_own_limit=options.token_limit is not None,
        )
