"""OpenAI Chat Model, which asks by the Responses API or by Chat Completions."""

import dataclasses
import re
from typing import Annotated, Literal

from msgspec import structs

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import json_from
from ...sdk.parameters import Fields, Inside, Options, Parameters
from ...sdk.paths import field_names, get_field
from ...sdk.values import JsonObject, Value, is_array, is_object, to_json
from .. import vendors
from ..schemas import object_from
from .chat_model import Model, given, positive
from .configured_model import REASONING_MODEL, CommonOptions, ConfiguredModel
from .responses_protocol import RESPONSES

_NO_REASONING = re.compile(r"gpt-[34]|chatgpt-|o1-(mini|preview)")
"""These refuse an effort, and n8n drops one that is left over from another choice of model."""

_ONLY_RESPONSES = re.compile(r"codex|gpt-5\.[24]-pro")
"""n8n asks these by the Responses API, whatever the node says."""


class _TextFormat(Fields, frozen=True):
    type: Literal["", "text", "json_schema", "json_object"] = ""
    verbosity: str | None = None
    name: str = "my_schema"
    schema: Value = None
    description: str | None = None
    strict: bool | None = None

    def named_schema(self) -> JsonObject:
        named = given(name=self.name, description=self.description or None, strict=self.strict)
        return named | {"schema": object_from(self.schema, "The JSON Schema")}

    def for_completions(self) -> JsonObject | None:
        if self.type == "json_schema":
            return {"type": self.type, self.type: self.named_schema()}
        return {"type": self.type} if self.type == "json_object" else None

    def for_responses(self) -> JsonObject:
        schema = self.named_schema() if self.type == "json_schema" else {}
        form = {"type": self.type, **schema} if self.type else None
        return given(format=form, verbosity=self.verbosity)


class _StoredPrompt(Fields, frozen=True):
    prompt_id: str = ""
    version: str = ""
    variables: Value = None

    def body(self) -> JsonObject | None:
        variables = object_from(self.variables or {}, "The prompt's Variables")
        named = given(id=self.prompt_id, version=self.version or None, variables=variables or None)
        return named if self.prompt_id else None


class _OpenAiOptions(CommonOptions, frozen=True):
    reasoning_effort: str = ""
    text_format: Annotated[_TextFormat, Inside("textOptions")] = _TextFormat()
    prompt_cache_key: str = ""
    safety_identifier: str = ""
    service_tier: str | None = None
    extra_body: Value = None
    conversation_id: str = ""
    metadata: Value = None
    top_logprobs: int | None = None
    prompt_config: Annotated[_StoredPrompt, Inside("promptOptions")] = _StoredPrompt()

    def body(self, model: str) -> JsonObject:
        own = given(
            reasoning_effort=self._effort(model),
            response_format=self.text_format.for_completions(),
            verbosity=self.text_format.verbosity,
        )
        return super().body(model) | own | self._for_both()

    def responses_body(self, model: str) -> JsonObject:
        """That API has no penalties."""
        effort = self._effort(model)
        text: JsonObject = {"format": {"type": "json_object"}} if self.wants_json else {}
        is_reasoning = REASONING_MODEL.match(model) and "-chat" not in model
        own = given(
            temperature=self.temperature,
            top_p=self.top_p,
            max_output_tokens=positive(self.max_tokens),
            reasoning=effort and {"effort": effort},
            # Then a turn does not depend on what OpenAI has stored. Other models refuse it.
            include=["reasoning.encrypted_content"] if is_reasoning else None,
            text=text | self.text_format.for_responses() or None,
            conversation=self.conversation_id or None,
            metadata=object_from(self.metadata or {}, "Metadata") or None,
            top_logprobs=self.top_logprobs,
            prompt=self.prompt_config.body(),
        )
        return own | self._for_both()

    def _effort(self, model: str) -> str | None:
        return None if _NO_REASONING.match(model) else self.reasoning_effort or None

    def _for_both(self) -> JsonObject:
        own = given(
            prompt_cache_key=self.prompt_cache_key or None,
            safety_identifier=self.safety_identifier or None,
            service_tier=self.service_tier,
        )
        return own | object_from(self.extra_body or {}, "Extra Body")


class _WebSearch(Options, frozen=True):
    search_context_size: str = "medium"
    allowed_domains: str = ""
    country: str = ""
    city: str = ""
    region: str = ""

    def tool(self) -> JsonObject:
        place = given(
            country=self.country or None, city=self.city or None, region=self.region or None
        )
        domains = field_names(self.allowed_domains)
        return given(
            type="web_search",
            search_context_size=self.search_context_size,
            user_location={"type": "approximate", **place} if place else None,
            filters={"allowed_domains": domains} if domains else None,
        )


class _FileSearch(Options, frozen=True):
    vector_store_ids: Value = "[]"
    filters: Value = None
    max_results: int | None = None

    def tool(self) -> JsonObject:
        stores = self.vector_store_ids
        stores = json_from(stores, "Vector Store IDs") if isinstance(stores, str) else stores
        if not (is_array(stores) and stores):
            raise NodeError("File Search needs a JSON list of at least one id in Vector Store IDs")
        return given(
            type="file_search",
            vector_store_ids=stores,
            filters=object_from(self.filters or {}, "Filters") or None,
            max_num_results=self.max_results,
        )


class _BuiltInTools(Options, frozen=True):
    web_search: _WebSearch | None = None
    code_interpreter: bool = False
    file_search: _FileSearch | None = None

    def listed(self) -> list[JsonObject]:
        code: JsonObject = {"type": "code_interpreter", "container": {"type": "auto"}}
        return [
            *([self.web_search.tool()] if self.web_search else []),
            *([code] if self.code_interpreter else []),
            *([self.file_search.tool()] if self.file_search else []),
        ]


class _Responses(Fields, frozen=True):
    responses_api_enabled: bool = True
    built_in_tools: _BuiltInTools = _BuiltInTools()


def _without_untouched_groups(node: Node) -> Node:
    """The default that n8n's editor has for these two is a list, in which n8n reads nothing."""
    options = node.parameters.get("options")
    if not is_object(options):
        return node
    groups = {"textFormat": "textOptions", "promptConfig": "promptOptions"}
    untouched = {
        name for name, key in groups.items() if is_array(get_field(options, f"{name}.{key}"))
    }
    kept = {name: each for name, each in options.items() if name not in untouched}
    return (
        structs.replace(node, parameters=node.parameters | {"options": kept}) if untouched else node
    )


class OpenAiChat(ConfiguredModel):
    """A model of OpenAI, or of any server that speaks its protocols, such as llama.cpp's.

    The credential's `url` names the server. Version 1.3 asks by the Responses API, with its
    built-in tools, unless Use Responses API is off. Earlier versions ask by Chat Completions.
    """

    title = "OpenAI Chat Model"
    versions = (1, 1.1, 1.2, 1.3)
    vendor = vendors.OPENAI
    options = _OpenAiOptions
    usual_model = "gpt-5-mini"

    def __init__(self, node: Node) -> None:
        super().__init__(_without_untouched_groups(node))
        raw = node.parameters if node.version >= 1.3 else {"responsesApiEnabled": False}
        self._responses = Parameters(_Responses, raw)

    async def model(self, context: Context, index: int) -> Model:
        name, options = await self._settings(context, index)
        assert isinstance(options, _OpenAiOptions)
        by_completions = self._model(context, name, options)
        switch = await self._responses.for_item(context, index)
        if not (switch.responses_api_enabled or _ONLY_RESPONSES.search(name)):
            return by_completions
        tools = switch.built_in_tools.listed() if switch.responses_api_enabled else []
        return dataclasses.replace(
            by_completions,
            protocol=RESPONSES,
            options=to_json(options.responses_body(name)),
            built_in_tools=to_json(tools),
            # As in n8n, a chain gives the JSON of a Response Format of this API as text.
            answers_in_json=options.wants_json,
            former=by_completions,
        )
