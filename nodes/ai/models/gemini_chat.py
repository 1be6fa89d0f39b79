from typing import Annotated

from ...sdk.parameters import Fields, Inside
from ...sdk.values import JsonObject
from .. import vendors
from .chat_model import given, positive
from .configured_model import CommonOptions, ConfiguredModel
from .gemini_protocol import GEMINI


class _SafetySetting(Fields, frozen=True):
    category: str = "HARM_CATEGORY_UNSPECIFIED"
    threshold: str = "HARM_BLOCK_THRESHOLD_UNSPECIFIED"


class _Options(CommonOptions, frozen=True):
    max_output_tokens: int | None = None
    top_k: int | None = None
    safety_settings: Annotated[list[_SafetySetting], Inside("values")] = []

    @property
    def token_limit(self) -> int | None:
        return positive(self.max_output_tokens or self.max_tokens)

    def body(self, model: str) -> JsonObject:
        generation = given(
            temperature=self.temperature,
            topP=self.top_p,
            topK=positive(self.top_k),
            frequencyPenalty=self.frequency_penalty,
            presencePenalty=self.presence_penalty,
            maxOutputTokens=self.token_limit,
            responseMimeType="application/json" if self.wants_json else None,
        )
        safety = [
            {"category": each.category, "threshold": each.threshold}
            for each in self.safety_settings
        ]
        return given(generationConfig=generation or None, safetySettings=safety or None)


class GeminiChat(ConfiguredModel):
    """One of Google's Gemini models, with its safety settings."""

    title = "Google Gemini Chat Model"
    versions = (1, 1.1, 1.2)  # 1.2 differs from 1.1 only in the models that n8n's editor lists
    vendor = vendors.GEMINI_CHAT
    protocol = GEMINI
    options = _Options
    name_parameter = "modelName"
    usual_model = "models/gemini-3-flash-preview"

    def _usual_model(self) -> str:
        return "models/gemini-2.5-flash" if self.node.version == 1 else self.usual_model
