from typing import Annotated, Literal

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Fields, Inside, Options, Verbatim, When
from ..sdk.values import JsonObject
from .formats import ask_for_json
from .prompts import Paced, require_prompt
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


class _Options(Options, frozen=True):
    system_prompt_template: str = SYSTEM_PROMPT
    batching: Verbatim = None


class _Settings(SchemaFields, frozen=True):
    text: str = ""
    schema_type: Literal["fromAttributes", "fromJson", "manual"] = "fromAttributes"  # pyright: ignore[reportIncompatibleVariableOverride]
    attributes: Annotated[
        list[_Attribute], Inside("attributes"), When(schema_type="fromAttributes")
    ] = []
    options: _Options = _Options()

    def wanted(self, all_required: bool) -> JsonObject:
        if self.schema_type != "fromAttributes":
            return self.schema(all_required)
        if not self.attributes:
            raise NodeError("Add at least one attribute to extract")
        required = [each.name for each in self.attributes if each.required]
        return object_schema({each.name: each.schema() for each in self.attributes}, required)


class InformationExtractor(Paced[_Settings]):
    """Has a chat model fill a schema from each item's text, and gives that as `output`.

    The model is asked once more to mend an answer that does not fit.
    """

    title = "Information Extractor"
    versions = (1, 1.1, 1.2)
    shape = _Settings
    batches_since = 1.1

    async def run(self, context: Context) -> Outputs:
        async def extract(index: int, _: Item, settings: _Settings) -> list[Item]:
            schema = settings.wanted(all_required=self.node.version >= 1.2)
            task = settings.options.system_prompt_template
            text = require_prompt(context, settings.text)
            output = await ask_for_json(context, index, task, text, schema, mends=True)
            return [Item({"output": output}, index)]

        return [await self.each_item(context, extract)]
