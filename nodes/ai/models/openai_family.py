"""The chat models of the other vendors that speak Chat Completions."""

from hashlib import sha256

from msgspec import structs

from ....engine.workflow import Node
from ...sdk.parameters import Options, fixed_choice
from ...sdk.paths import field_names
from ...sdk.values import JsonObject
from .. import vendors
from .chat_model import given, positive
from .configured_model import CommonOptions, ConfiguredModel
from .openai_protocol import Completions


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


class OpenRouterChat(ConfiguredModel):
    """A model behind OpenRouter."""

    title = "OpenRouter Chat Model"
    versions = (1,)
    vendor = vendors.OPENROUTER
    options = _OpenRouterOptions
    usual_model = "openai/gpt-4.1-mini"


class _GroqOptions(CommonOptions, frozen=True):
    temperature: float | None = 0.7
    max_tokens_to_sample: int | None = None

    @property
    def token_limit(self) -> int | None:
        return positive(self.max_tokens_to_sample or self.max_tokens)

    def _limit_field(self, model: str) -> str:
        return "max_completion_tokens"


class GroqChat(ConfiguredModel):
    """A model served by Groq."""

    title = "Groq Chat Model"
    versions = (1,)
    vendor = vendors.GROQ
    options = _GroqOptions
    usual_model = "llama3-8b-8192"


class DeepSeekChat(ConfiguredModel):
    """One of DeepSeek's models."""

    title = "DeepSeek Chat Model"
    versions = (1,)
    vendor = vendors.DEEPSEEK
    protocol = Completions(needs_reasoning=True).protocol
    usual_model = "deepseek-chat"


class _MistralOptions(CommonOptions, frozen=True):
    temperature: float | None = 0.7
    top_p: float | None = 1
    safe_mode: bool = False
    random_seed: int | None = None

    def body(self, model: str) -> JsonObject:
        own = given(safe_prompt=self.safe_mode or None, random_seed=self.random_seed)
        return super().body(model) | own


def _mistral_call_id(given: str) -> str:
    """Mistral takes only nine letters and digits, and the call may have been another model's."""
    is_its_own = len(given) == 9 and given.isascii() and given.isalnum()
    return given if is_its_own else sha256(given.encode()).hexdigest()[:9]


class MistralChat(ConfiguredModel):
    """One of Mistral's models."""

    title = "Mistral Cloud Chat Model"
    versions = (1,)
    vendor = vendors.MISTRAL
    protocol = Completions(asks_for_usage=False, call_id=_mistral_call_id).protocol
    options = _MistralOptions
    usual_model = "mistral-small"

    def _may_answer_in_json(self, model: str) -> bool:
        return "magistral" in model and not model.endswith("-2506")


class _GrokOptions(CommonOptions, frozen=True):
    reasoning: str | None = None
    priority: bool = False

    def body(self, model: str) -> JsonObject:
        tier = "priority" if self.priority else None
        return super().body(model) | given(reasoning_effort=self.reasoning, service_tier=tier)


class GrokChat(ConfiguredModel):
    """One of xAI's models."""

    title = "xAI Grok Chat Model"
    versions = (1,)
    vendor = vendors.XAI
    protocol = Completions(asks_for_usage=False).protocol
    options = _GrokOptions
    usual_model = "grok-2-vision-1212"


class AzureChat(ConfiguredModel):
    """A model that is deployed on Azure, by an API key or with Entra ID."""

    title = "Azure OpenAI Chat Model"
    versions = (1,)
    vendor = vendors.AZURE
    usual_model = ""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        ways = {each.credential_type: each for each in (vendors.AZURE, vendors.AZURE_ENTRA)}
        usual = vendors.AZURE.credential_type
        self.credential_type = fixed_choice(node.parameters, "authentication", usual, ways)
        self._azure = ways[self.credential_type]

    def _vendor_of(self, model: str) -> vendors.Vendor:
        return structs.replace(self._azure, deployment=model)
