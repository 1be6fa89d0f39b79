from ...engine.workflow import Node, Ports
from ..sdk.context import Context
from ..sdk.errors import UnsupportedError
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Fields, Options, Verbatim
from ..sdk.paths import field_names, get_field
from ..sdk.unfilled import UnfilledError
from ..sdk.values import JsonObject, is_expression, to_text
from .classifier import Routed, by_output, failed_item
from .formats import ask_for_json, filled
from .prompts import Paced, require_prompt
from .schemas import object_schema

SYSTEM_PROMPT = "Decide which of these is the sentiment of the user's text: {categories}."
USUAL_CATEGORIES = "Positive, Neutral, Negative"


class _Options(Options, frozen=True):
    categories: str = USUAL_CATEGORIES
    system_prompt_template: str = SYSTEM_PROMPT
    include_detailed_results: bool = False
    enable_auto_fixing: bool = False
    batching: Verbatim = None


class _Settings(Fields, frozen=True):
    input_text: str = ""
    options: _Options = _Options()


class SentimentAnalysis(Paced[_Settings]):
    """Has a chat model judge each item's text, and sends the item on by its sentiment's output."""

    title = "Sentiment Analysis"
    versions = (1, 1.1)
    required_fields = ("inputText",)
    shape = _Settings
    batches_since = 1.1

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._categories = categories_of(node)
        if not self._categories:
            if "{{" in to_text(get_field(node.parameters, "options.categories")):
                raise UnsupportedError("its categories must be a fixed list")
            raise UnfilledError("options.categories")

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=max(len(categories_of(node)), 1))

    async def run(self, context: Context) -> Outputs:
        async def judge(index: int, item: Item, settings: _Settings) -> list[Routed]:
            options = settings.options
            task = filled(options.system_prompt_template, categories=options.categories)
            text, mends = require_prompt(context, settings.input_text), options.enable_auto_fixing
            verdict = await ask_for_json(context, index, task, text, self._schema(), mends=mends)
            category = verdict.pop("sentiment")
            details: JsonObject = verdict if options.include_detailed_results else {}
            found = {"category": category} | details
            judged = Item(item.json | {"sentimentAnalysis": found}, index, item.binary)
            return [(self._categories.index(category), judged)]

        return by_output(self.node, await self.each_item(context, judge, failed_item))

    def _schema(self) -> JsonObject:
        share = {"type": "number", "minimum": 0, "maximum": 1}
        fields: JsonObject = {
            "sentiment": {"type": "string", "enum": self._categories},
            "strength": share | {"description": "How strongly the text shows that sentiment"},
            "confidence": share | {"description": "How sure you are"},
        }
        return object_schema(fields, list(fields))


def categories_of(node: Node) -> list[str]:
    listed = get_field(node.parameters, "options.categories")
    if not isinstance(listed, str):
        listed = USUAL_CATEGORIES
    return [] if is_expression(listed) and "{{" in listed else field_names(listed.removeprefix("="))
