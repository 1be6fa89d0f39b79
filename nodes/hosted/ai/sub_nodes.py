"""Runs a hosted node that has sub-nodes, and uses those on its behalf.

A tool's step may wait for days, and no host is held meanwhile. The node's job ends where it
calls a tool. After the step it runs again from its start, and is given the answers and the
results that it has had so far. So that this costs little, it is run for one item at a time.
"""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from ....engine.workflow import Node, NodeName
from ...ai.attached import Attached, all_attached
from ...ai.chat_input import CHAT_TRIGGER
from ...ai.conversation import Conversation
from ...ai.memory import Memory
from ...ai.messages import Message, ToolDefinition
from ...ai.models.chat_model import ChatModel
from ...ai.parsers import OutputParser
from ...ai.retrieval.documents import Document
from ...ai.retrieval.roles import (
    DocumentSource,
    Embedder,
    Load,
    Reranker,
    Retriever,
    Searchable,
    Splitter,
)
from ...ai.tools.toolbox import Toolbox
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.node_type import NodeType
from ...sdk.tasks import cancel_and_wait
from ...sdk.values import JsonObject
from ..look_ups import KIND
from ..marshalling import ActionResult, Pass, decoded
from ..one_item import OneItem
from ..process import Questions

B = TypeVar("B", bound=NodeType)

Job = Callable[[Context, JsonObject, Questions], Awaitable[Pass]]


class _Use(Struct, frozen=True):
    kind: str
    node: NodeName
    item: int
    method: str
    repeat: int
    """How often the job has asked for just this before."""
    text: str = ""
    texts: list[str] = []
    count: int = 0
    documents: list[Document] = []
    messages: list[Message] = []
    tools: list[ToolDefinition] = []


class SubNodes:
    """Those of one hosted node, for as many jobs as it takes to run that once.

    Each answer is kept, so a job that runs again, after a tool's step or in another host, repeats
    nothing that a sub-node has done for it.
    """

    def __init__(self, context: Context) -> None:
        one_item = context if isinstance(context, OneItem) else None
        self._context = one_item.whole if one_item else context
        self._first_item = one_item.index if one_item else 0
        self._answers: dict[bytes, asyncio.Task[object]] = {}
        self._turn = asyncio.Lock()
        self._loads: dict[NodeName, Load] = {}
        self.questions: Questions = {"use": (msgspec.Raw, self._answer)}

    @property
    def given(self) -> JsonObject:
        """What the host must know of the workflow around the node."""
        workflow = self._context.run.workflow
        attached: dict[str, list[NodeName]] = {}
        for link in workflow.attachments.get(self._context.node.name, ()):
            if not workflow.nodes[link.source].disabled:
                attached.setdefault(link.kind, []).append(link.source)
        nodes = workflow.nodes.values()
        chats = (each.name for each in nodes if each.type == CHAT_TRIGGER and not each.disabled)
        return {"attached": attached, "chatTrigger": next(chats, None)}

    async def __aenter__(self) -> "SubNodes":
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel_and_wait(*self._answers.values())

    async def _answer(self, asked: msgspec.Raw) -> object:
        if (key := sha256(asked).digest()) not in self._answers:
            self._answers[key] = asyncio.create_task(self._in_turn(asked))
        return await asyncio.shield(self._answers[key])

    async def _in_turn(self, asked: msgspec.Raw) -> object:
        """One at a time, so that their calls come in the same order when the log answers."""
        use = decoded(asked, _Use, "What the node asked of its sub-node")
        async with self._turn:
            self._context.host.note_use(use.node)
            return await self._use(use, self._first_item + use.item)

    def _found(self, use: _Use, role: type[B]) -> Attached[B]:
        attached = all_attached(self._context, use.kind, role)
        return next(each for each in attached if each.context.node.name == use.node)

    async def _use(self, use: _Use, index: int) -> object:
        match use.kind:
            case "ai_document":
                if use.node not in self._loads:
                    source = self._found(use, DocumentSource)
                    self._loads[use.node] = await source.behaviour.loading(source.context)
                return await self._loads[use.node](index)
            case "ai_embedding":
                model = self._found(use, Embedder)
                if use.method == "embedQuery":
                    return await model.behaviour.embed_query(model.context, index, use.text)
                return await model.behaviour.embed(model.context, index, use.texts)
            case "ai_languageModel":
                chat = self._found(use, ChatModel)
                models = [await chat.behaviour.model(chat.context, index)]
                return await Conversation(self._context, index, models, use.tools).say(use.messages)
            case "ai_memory":
                memory = self._found(use, Memory)
                _check_edit(self._context.node, memory.context.node, use)
                return await _use_memory(memory, use, index)
            case "ai_outputParser":
                parser = self._found(use, OutputParser)
                form = await parser.behaviour.format(parser.context, index)
                if use.method == "parse":
                    return await form.value_of(use.text, index)
                return form.instructions
            case "ai_reranker":
                judge = self._found(use, Reranker)
                return await judge.behaviour.rerank(judge.context, index, use.text, use.documents)
            case "ai_retriever":
                finder = self._found(use, Retriever)
                return await finder.behaviour.retrieve(finder.context, index, use.text)
            case "ai_textSplitter":
                splitter = self._found(use, Splitter)
                return await splitter.behaviour.split(splitter.context, index, use.documents)
            case "ai_vectorStore":
                store = self._found(use, Searchable)
                return await store.behaviour.search(store.context, index, use.text, use.count)
            case _:
                raise NodeError(f"A sub-node that is attached as {use.kind} is not supported")


def _check_edit(node: Node, memory: Node, use: _Use) -> None:
    """Memory Manager writes message by message. To delete some, it first deletes them all."""
    is_edit = node.type.endswith(".memoryManager") and use.method in ("remember", "forget")
    mode, which = node.parameters.get("mode"), node.parameters.get("deleteMode")
    deletes_all = (mode, which) == ("delete", "all")
    if is_edit and not deletes_all and memory.type.endswith((".memoryZep", ".memoryMotorhead")):
        raise NodeError(
            f"{memory.name} takes only whole exchanges, so single messages cannot be added to it"
            " or deleted from it",
            description="Nothing was changed. All of its messages can be read or deleted",
        )


async def _use_memory(memory: Attached[Memory], use: _Use, index: int) -> Any:
    session = await memory.behaviour.session(memory.context, index)
    match use.method:
        case "remember":
            return await session.remember(use.messages)
        case "forget":
            return await session.forget()
        case _:
            return await session.recall(whole=use.method == "recallWhole")


async def with_tools(context: Context, given: JsonObject, job: Job) -> ActionResult:
    items: list[Item] = []
    for index in range(len(context.items)):
        try:
            made = await _for_one_item(OneItem(context, index), given, job)
        except NodeError as error:
            raise NodeError.of(structs.replace(error.failure, item_index=index)) from None
        items += [structs.replace(item, paired=index) for item in made]
    return ActionResult([items])


async def _for_one_item(context: OneItem, given: JsonObject, job: Job) -> list[Item]:
    toolbox = await Toolbox.of(context.whole, context.index)
    results: list[str] = []
    async with SubNodes(context) as sub_nodes:
        given = given | sub_nodes.given | {"tools": toolbox.definitions, "results": results}
        while True:
            context.host.history.rewind(context.index, KIND)
            made = await job(context, given, sub_nodes.questions)
            if made.called is None:
                return [item for each in made.items(context.run.payloads) or () for item in each]
            (result,) = await toolbox.call([made.called])
            results.append(result.text)
