from typing import Literal

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item, Outputs
from ..sdk.node_type import NodeType
from ..sdk.parameters import Fields, Options, Parameters, Verbatim
from ..sdk.values import JsonObject
from .formats import ask_for_json
from .prompts import Pace, require_prompt
from .schemas import SchemaFields, object_schema

SYSTEM_PROMPT = (
    "Extract the facts that are asked for from the user's text. "
    "Leave out any that the text does not give."
)


class _Attribute(Fields, frozen=True):
    name: str = ""
    type: Literal["string", "number", "boolean", "date"] = "string"
    description: str = ""
    required: bool = False

    def schema(self) -> JsonObject:
        kind = {"type": "string", "format": "date"} if self.type == "date" else {"type": self.type}
        return kind | {"description": self.description}


class _Attributes(Fields, frozen=True):
    attributes: list[_Attribute] = []

    def schema(self) -> JsonObject:
        if not self.attributes:
            raise NodeError("Add at least one attribute to extract")
        required = [each.name for each in self.attributes if each.required]
        return object_schema({each.name: each.schema() for each in self.attributes}, required)


class _Options(Options, frozen=True):
    system_prompt_template: str = SYSTEM_PROMPT
    batching: Verbatim = None


class _Settings(SchemaFields, frozen=True):
    text: str = ""
    attributes: _Attributes | None = None
    options: _Options = _Options()


class InformationExtractor(NodeType):
    """Has a chat model fill a schema from each item's text, and gives that as `output`.

    The model is asked once more to mend an answer that does not fit.
    """

    title = "Information Extractor"
    versions = (1, 1.1, 1.2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        shown: JsonObject = {"attributes": None}
        if raw.get("schemaType", "fromAttributes") == "fromAttributes":
            shown = {"attributes": raw.get("attributes") or {}, "schemaType": "manual"}
        self._settings = Parameters(_Settings, raw | shown)
        self._pace = Pace(node, batches_since=1.1)

    async def run(self, context: Context) -> Outputs:
        async def extract(index: int, _: Item, settings: _Settings) -> list[Item]:
            listed = settings.attributes
            schema = listed.schema() if listed else settings.schema(self.node.version >= 1.2)
            task, text = (
                settings.options.system_prompt_template,
                require_prompt(context, settings.text),
            )
            output = await ask_for_json(context, index, task, text, schema, mends=True)
            return [Item({"output": output}, index)]

        return [await self._pace.each_item(context, self._settings, extract)]
