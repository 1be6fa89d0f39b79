"""OpenAI's chat models, and those of the vendors that speak its protocol."""

from typing import Annotated, ClassVar, Literal

from msgspec import structs

from ....engine.workflow import Node
from ...sdk.errors import UnsupportedError
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.paths import field_names
from ...sdk.values import JsonObject, Value
from .. import vendors
from ..schemas import object_from
from .chat_model import given, positive
from .openai_compatible import REASONING_MODEL, CommonOptions, OpenAiCompatible


class _TextFormat(Fields, frozen=True):
    type: Literal["", "text", "json_schema", "json_object"] = "text"
    verbosity: str | None = None
    name: str = "my_schema"
    schema: Value = None
    description: str | None = None
    strict: bool | None = None

    def response_format(self) -> JsonObject | None:
        if self.type != "json_schema":
            return {"type": self.type} if self.type == "json_object" else None
        named = given(name=self.name, description=self.description or None, strict=self.strict)
        named["schema"] = object_from(self.schema, "The JSON Schema")
        return {"type": self.type, self.type: named}


class _OpenAiOptions(CommonOptions, frozen=True):
    reasoning_effort: str | None = None
    text_format: Annotated[_TextFormat, Inside("textOptions")] = _TextFormat()
    prompt_cache_key: str = ""
    safety_identifier: str = ""
    service_tier: str | None = None
    extra_body: Value = None

    def body(self, model: str) -> JsonObject:
        own = given(
            reasoning_effort=self.reasoning_effort if REASONING_MODEL.match(model) else None,
            response_format=self.text_format.response_format(),
            verbosity=self.text_format.verbosity,
            prompt_cache_key=self.prompt_cache_key or None,
            safety_identifier=self.safety_identifier or None,
            service_tier=self.service_tier,
        )
        return super().body(model) | own | object_from(self.extra_body or {}, "Extra Body")


class OpenAiChat(OpenAiCompatible):
    """A model of OpenAI, or of any server that speaks Chat Completions, such as llama.cpp's.

    The credential's `url` names the server. The Responses API's built-in tools are refused.
    """

    title = "OpenAI Chat Model"
    versions = (1, 1.1, 1.2, 1.3)
    vendor = vendors.OPENAI
    options = _OpenAiOptions
    usual_model = "gpt-5-mini"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if node.parameters.get("builtInTools") and node.parameters.get("responsesApiEnabled", True):
            raise UnsupportedError("the built-in tools of the Responses API are not supported")


class _Routing(Options, frozen=True):
    order: str = ""
    only: str = ""
    ignore: str = ""
    sort: str = ""
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    data_collection: str | None = None
    zdr: bool | None = None


class _OpenRouterOptions(CommonOptions, frozen=True):
    provider_routing: _Routing = _Routing()

    def body(self, model: str) -> JsonObject:
        routing = self.provider_routing
        provider = given(
            order=field_names(routing.order) or None,
            only=field_names(routing.only) or None,
            ignore=field_names(routing.ignore) or None,
            sort=routing.sort or None,
            allow_fallbacks=routing.allow_fallbacks,
            require_parameters=routing.require_parameters,
            data_collection=routing.data_collection,
            zdr=routing.zdr,
        )
        return super().body(model) | given(provider=provider or None)


class OpenRouterChat(OpenAiCompatible):
    """A model behind OpenRouter."""

    title = "OpenRouter Chat Model"
    versions = (1,)
    vendor = vendors.OPENROUTER
    options = _OpenRouterOptions
    usual_model = "openai/gpt-4.1-mini"


_OLLAMA_TUNING = "keepAlive lowVram mainGpu numBatch numGpu numThread useMLock useMMap"
"""How the server loads the model, which does not change what that says."""


class _OllamaOptions(CommonOptions, frozen=True):
    ignored: ClassVar[frozenset[str]] = frozenset(_OLLAMA_TUNING.split())

    num_predict: int | None = None
    format: Literal["default", "json"] = "default"
    think: bool = True

    def body(self, model: str) -> JsonObject:
        return super().body(model) | given(
            max_tokens=positive(self.num_predict),
            response_format={"type": "json_object"} if self.format == "json" else None,
            reasoning_effort=None if self.think else "none",
        )


class OllamaChat(OpenAiCompatible):
    """A model served by Ollama, by OpenAI's protocol.

    That has no `numCtx`, `topK` or `repeatPenalty`: set those in the model's Modelfile.
    """

    title = "Ollama Chat Model"
    versions = (1,)
    vendor = vendors.OLLAMA
    options = _OllamaOptions
    usual_model = "llama3.2"


class OllamaModel(OllamaChat):
    """The same as Ollama Chat Model."""

    title = "Ollama Model"


class _GeminiOptions(CommonOptions, frozen=True):
    max_output_tokens: int | None = None

    def body(self, model: str) -> JsonObject:
        return super().body(model) | given(max_tokens=positive(self.max_output_tokens))


class GeminiChat(OpenAiCompatible):
    """One of Google's Gemini models, by OpenAI's protocol: without `topK` or safety settings."""

    title = "Google Gemini Chat Model"
    versions = (1, 1.1, 1.2)  # 1.2 differs from 1.1 only in the models that n8n's editor lists
    vendor = vendors.GEMINI
    options = _GeminiOptions
    name_parameter = "modelName"
    usual_model = "models/gemini-3-flash-preview"

    def _usual_model(self) -> str:
        return "models/gemini-2.5-flash" if self.node.version == 1 else self.usual_model


class _GroqOptions(CommonOptions, frozen=True):
    max_tokens_to_sample: int | None = None

    def body(self, model: str) -> JsonObject:
        return super().body(model) | given(max_tokens=positive(self.max_tokens_to_sample))


class GroqChat(OpenAiCompatible):
    """A model served by Groq."""

    title = "Groq Chat Model"
    versions = (1,)
    vendor = vendors.GROQ
    options = _GroqOptions
    usual_model = "llama3-8b-8192"


class DeepSeekChat(OpenAiCompatible):
    """One of DeepSeek's models."""

    title = "DeepSeek Chat Model"
    versions = (1,)
    vendor = vendors.DEEPSEEK
    usual_model = "deepseek-chat"


class _MistralOptions(CommonOptions, frozen=True):
    safe_mode: bool = False
    random_seed: int | None = None

    def body(self, model: str) -> JsonObject:
        own = given(safe_prompt=self.safe_mode or None, random_seed=self.random_seed)
        return super().body(model) | own


class MistralChat(OpenAiCompatible):
    """One of Mistral's models."""

    title = "Mistral Cloud Chat Model"
    versions = (1,)
    vendor = vendors.MISTRAL
    options = _MistralOptions
    usual_model = "mistral-small"


class _GrokOptions(CommonOptions, frozen=True):
    reasoning: str | None = None
    priority: bool = False

    def body(self, model: str) -> JsonObject:
        tier = "priority" if self.priority else None
        return super().body(model) | given(reasoning_effort=self.reasoning, service_tier=tier)


class GrokChat(OpenAiCompatible):
    """One of xAI's models."""

    title = "xAI Grok Chat Model"
    versions = (1,)
    vendor = vendors.XAI
    options = _GrokOptions
    usual_model = "grok-2-vision-1212"


class AzureChat(OpenAiCompatible):
    """A model that is deployed on Azure, by an API key. Entra ID is refused."""

    title = "Azure OpenAI Chat Model"
    versions = (1,)
    vendor = vendors.AZURE
    usual_model = ""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if node.parameters.get("authentication") not in (None, self.vendor.credential_type):
            raise UnsupportedError("signing in with Entra ID is not supported")

    def _vendor_of(self, model: str) -> vendors.Vendor:
        return structs.replace(vendors.AZURE, deployment=model)
