"""Nodes that have a model answer a question from what a vector store finds."""

import re
from collections.abc import Sequence
from typing import ClassVar

from ....engine.workflow import Node
from ...builtin.configured import Configured
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters
from ..attached import the_attached
from ..conversation import Conversation
from ..messages import Message, ToolCall, ToolDefinition
from ..prompts import prompt_of
from ..tools.tool import Tool, response, text_schema, tool_name
from .documents import Document
from .roles import Retriever, Searchable

INSTRUCTIONS = (
    "Answer the question from the passages below. If they do not hold the answer, say that you"
    " do not know.\n\n{context}"
)

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(?:context|input|question)\}")


class Limit(Fields, frozen=True):
    top_k: int = 4


class Offer(Limit, frozen=True):
    name: str = ""
    description: str = ""


class ChainOptions(Options, frozen=True):
    system_prompt_template: str = INSTRUCTIONS

    ignored: ClassVar[frozenset[str]] = frozenset(("batching",))


class Question(Fields, frozen=True):
    text: str = ""
    options: ChainOptions = ChainOptions()


class StoreRetriever(Configured[Limit], Retriever):
    """Gives a Question and Answer Chain the nearest documents of a vector store."""

    title = "Vector Store Retriever"
    versions = (1,)
    shape = Limit

    async def retrieve(self, context: Context, index: int, question: str) -> list[Document]:
        limit = await self.parameters.for_item(context, index)
        return await _search(context, index, question, limit.top_k)


class QuestionChain(NodeType):
    """Has a model answer each item's question from the documents that a retriever finds."""

    title = "Question and Answer Chain"
    versions = (1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._question = Parameters(Question, node.parameters | {"text": prompt_of(node, "query")})

    async def run(self, context: Context) -> Outputs:
        retriever = the_attached(context, "ai_retriever", Retriever)

        async def handle(index: int, _: Item, given: Question) -> list[Item]:
            found = await retriever.behaviour.retrieve(retriever.context, index, given.text)
            template = given.options.system_prompt_template
            text = await _answer(context, index, given.text, found, template)
            return [Item({"response": text if self.node.version >= 1.5 else {"text": text}}, index)]

        return [await each_item(context, self._question, handle)]


class QuestionTool(Configured[Offer], Tool):
    """Lets an agent ask a question, which a model of its own answers from a vector store."""

    title = "Vector Store Question Answer Tool"
    versions = (1, 1.1)
    shape = Offer

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        offer = await self.parameters.for_item(context, index)
        name = tool_name((self.node.version == 1 and offer.name) or self.node.name)
        description = f"Answers a whole question about this: {offer.description or name}"
        return [ToolDefinition(name, description, text_schema())]

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        question, offer = call.arguments["input"], await self.parameters.for_item(context)
        found = await _search(context, 0, question, offer.top_k)
        return response(await _answer(context, 0, question, found, INSTRUCTIONS))


async def _search(context: Context, index: int, question: str, count: int) -> list[Document]:
    store = the_attached(context, "ai_vectorStore", Searchable)
    found = await store.behaviour.search(store.context, index, question, count)
    return [each.document for each in found]


async def _answer(
    context: Context, index: int, question: str, found: Sequence[Document], template: str
) -> str:
    passages = "\n\n".join(each.page_content for each in found)
    values = {"{{": "{", "}}": "}", "{context}": passages}
    if "{context}" not in template:
        raise NodeError("The system prompt must say where the documents go, with {context}")
    system = _PLACEHOLDER.sub(lambda place: values.get(place[0], question), template)
    conversation = await Conversation.begin(context, index)
    return (await conversation.say([Message("system", system), Message("user", question)])).text
