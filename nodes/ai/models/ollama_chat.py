from typing import Literal

from msgspec import field, structs

from ...sdk.values import JsonObject
from .. import vendors
from .chat_model import given, positive
from .configured_model import CommonOptions, ConfiguredModel
from .ollama_protocol import OLLAMA

_NOT_FOR_THE_MODEL = frozenset(
    {"base_url", "format", "keep_alive", "max_retries", "max_tokens", "response_format"}
    | {"think", "timeout"}
)
"""All other fields go into the request's `options`, where they have the same names."""


class _Options(CommonOptions, frozen=True):
    think: bool | None = None
    format: Literal["default", "json"] = "default"
    keep_alive: str = ""
    top_k: int | None = None
    num_ctx: int | None = None
    num_predict: int | None = None
    repeat_penalty: float | None = None
    penalize_newline: bool | None = None
    num_batch: int | None = None
    num_gpu: int | None = None
    num_thread: int | None = None
    main_gpu: int | None = None
    low_vram: bool | None = None
    vocab_only: bool | None = None
    use_mlock: bool | None = field(default=None, name="useMLock")
    use_mmap: bool | None = field(default=None, name="useMMap")

    @property
    def token_limit(self) -> int | None:
        return positive(self.num_predict or self.max_tokens)

    @property
    def wants_json(self) -> bool:
        return self.format == "json" or super().wants_json

    def body(self, model: str) -> JsonObject:
        own = structs.asdict(self) | {"num_predict": self.num_predict or self.max_tokens}
        options = given(**{name: own[name] for name in own if name not in _NOT_FOR_THE_MODEL})
        # Ollama refuses a duration that is text and has no unit, such as the -1 for "for ever".
        is_seconds = self.keep_alive.removeprefix("-").isdecimal()
        return given(
            options=options or None,
            think=self.think,
            format="json" if self.wants_json else None,
            keep_alive=int(self.keep_alive) if is_seconds else self.keep_alive or None,
        )


class OllamaChat(ConfiguredModel):
    """A model served by Ollama, with its context length and its other options."""

    title = "Ollama Chat Model"
    versions = (1,)
    vendor = vendors.OLLAMA_CHAT
    protocol = OLLAMA
    options = _Options
    usual_model = "llama3.2"


class OllamaModel(OllamaChat):
    """The same as Ollama Chat Model."""

    title = "Ollama Model"
