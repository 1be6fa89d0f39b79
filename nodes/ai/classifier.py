from typing import Annotated, Literal

from ...engine.workflow import Node, Ports
from ..sdk.context import Context
from ..sdk.each_item import error_item
from ..sdk.errors import NodeError, UnsupportedError
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Fields, Inside, Options, Verbatim
from ..sdk.paths import get_field
from ..sdk.unfilled import UnfilledError
from ..sdk.values import JsonObject, is_array, is_expression
from .formats import ask_for_json, filled
from .prompts import Paced, require_prompt
from .schemas import object_schema

SYSTEM_PROMPT = "Decide to which of these categories the user's text belongs: {categories}."
OTHER = "fallback"

Routed = tuple[int, Item]

_LIST_PATHS = ("categories", "categories.categories")


class _Category(Fields, frozen=True):
    category: str = ""
    description: str = ""


class _Options(Options, frozen=True):
    multi_class: bool = False
    fallback: Literal["discard", "other"] = "discard"
    system_prompt_template: str = SYSTEM_PROMPT
    enable_auto_fixing: bool = True
    batching: Verbatim = None


class _Settings(Fields, frozen=True):
    input_text: str = ""
    categories: Annotated[list[_Category], Inside("categories")] = []
    options: _Options = _Options()


class TextClassifier(Paced[_Settings]):
    """Has a chat model sort each item's text, and sends the item on by its categories' outputs."""

    title = "Text Classifier"
    versions = (1, 1.1)
    required_fields = ("inputText",)
    shape = _Settings
    batches_since = 1.1

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if not _category_count(node):
            if any(is_expression(get_field(node.parameters, each)) for each in _LIST_PATHS):
                raise UnsupportedError("its categories must be a fixed list")
            raise UnfilledError("categories")

    @classmethod
    def ports(cls, node: Node) -> Ports:
        has_other = get_field(node.parameters, "options.fallback") == "other"
        return Ports(outputs=max(_category_count(node) + has_other, 1))

    async def run(self, context: Context) -> Outputs:
        async def classify(index: int, item: Item, settings: _Settings) -> list[Routed]:
            meanings, text = _meanings(settings), require_prompt(context, settings.input_text)
            task, mends = _task(settings), settings.options.enable_auto_fixing
            verdict = await ask_for_json(context, index, task, text, _schema(meanings), mends=mends)
            named = zip(range(self.node.ports.outputs), meanings, strict=False)
            return [
                (at, Item(item.json, index, item.binary))
                for at, (name, _) in named
                if verdict[name]
            ]

        return by_output(self.node, await self.each_item(context, classify, failed_item))


def failed_item(index: int, item: Item, error: NodeError) -> Routed:
    return 0, error_item(index, item, error)


def by_output(node: Node, routed: list[Routed]) -> Outputs:
    outputs: list[list[Item]] = [[] for _ in range(node.ports.outputs)]
    for output, item in routed:
        outputs[output].append(item)
    return outputs


def _category_count(node: Node) -> int:
    listed = get_field(node.parameters, "categories.categories")
    return len(listed) if is_array(listed) else 0


def _meanings(settings: _Settings) -> list[tuple[str, str]]:
    """The field of the answer for each output, and when it is true."""
    meanings = [
        (each.category, f"Whether the text is of the category {each.category}. {each.description}")
        for each in settings.categories
    ]
    other = [(OTHER, "Whether the text is of none of the other categories.")]
    return meanings + other if settings.options.fallback == "other" else meanings


def _schema(meanings: list[tuple[str, str]]) -> JsonObject:
    fields = {name: {"type": "boolean", "description": text.strip()} for name, text in meanings}
    return object_schema(fields, list(fields))


def _task(settings: _Settings) -> str:
    options = settings.options
    names = ", ".join(each.category for each in settings.categories)
    how_many = "Several may be true." if options.multi_class else "At most one may be true."
    return f"{filled(options.system_prompt_template, categories=names)}\n{how_many}"
