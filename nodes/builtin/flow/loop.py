"""Loop Over Items. It remembers where its items are and how far it has come, never the items."""

import math

import msgspec
from msgspec import Struct

from ....engine.data import Input
from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Link, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters
from ...sdk.threads import MANY_ITEMS, in_thread_if
from ...sdk.values import Value


class LoopOptions(Options, frozen=True):
    reset: Value = False


class LoopParameters(Fields, frozen=True):
    batch_size: int = 10
    options: LoopOptions = LoopOptions()


class Progress(Struct, rename="camel"):
    """The last four fields are those that expressions read from the node's context."""

    fed: Input
    total: int
    first_run: int
    position: int = 0
    current_run_index: int = 0
    max_run_index: int = 0
    no_items_left: bool = False
    done: bool | msgspec.UnsetType = msgspec.UNSET


class LoopOverItems(NodeType):
    """Hands out its items a batch at a time, and from version 2 on collects what comes back.

    Connect the end of the loop's body to this node's input. When no items are left, `done` gives
    all that came back. Reset takes the incoming items as a new list. Expressions can read
    `noItemsLeft`, `currentRunIndex` and `maxRunIndex` from `$('Name').context`.
    """

    title = "Loop Over Items"
    versions = (1, 2, 3)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        defaults = {"batchSize": 1} if node.version >= 3 else {}
        self._parameters = Parameters(LoopParameters, defaults | node.parameters)
        self.may_end_branch = node.version == 1

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=1 if node.version == 1 else 2)

    async def run(self, context: Context) -> Outputs | None:
        parameters = await self._parameters.for_item(context)
        size = parameters.batch_size
        if size < 1:
            raise NodeError(f"The batch size must be at least 1, not {size}")

        memory = context.run.memory(self.node.name)
        if memory and parameters.options.reset is not True:
            progress = msgspec.convert(memory, Progress)
            progress.current_run_index += 1
            batch = _next_batch(context, progress, size)
        else:
            items = context.run.payloads.items(context.fed[0].items)
            total = min(len(items), 1) if self.node.execute_once else len(items)
            progress = Progress(context.fed[0], total, context.run_index)
            progress.max_run_index = math.ceil(progress.total / size)
            first = enumerate(items[: min(size, total)])
            batch = [Item(item.json, index, item.binary) for index, item in first]

        progress.position += len(batch)
        progress.no_items_left = progress.position == progress.total
        if self.node.version > 1:
            progress.done = not batch
        context.memory = msgspec.to_builtins(progress)
        context.has_items_left = not progress.no_items_left

        if self.node.version == 1:
            return [batch] if batch else None
        collected = [] if batch else await _collected(context, progress)
        return [batch, collected] if self.node.version == 2 else [collected, batch]


def _next_batch(context: Context, progress: Progress, size: int) -> list[Item]:
    items = context.run.payloads.items(progress.fed.items)
    end = min(progress.position + size, progress.total)
    return [
        Item(items[index].json, [Link(index, source=progress.fed.source)], items[index].binary)
        for index in range(progress.position, end)
    ]


async def _collected(context: Context, progress: Progress) -> list[Item]:
    """What came back in each round, which the log has as the inputs of this node's runs."""
    rounds = context.run.tasks(context.node.name)[progress.first_run + 1 :]
    returns = [*(task.inputs[0] for task in rounds if task.error is None), context.fed[0]]
    is_large = sum(fed.items.count for fed in returns) > MANY_ITEMS
    return await in_thread_if(is_large, _items_of, context, returns)


def _items_of(context: Context, returns: list[Input]) -> list[Item]:
    return [
        Item(item.json, [Link(index, source=fed.source)], item.binary)
        for fed in returns
        for index, item in enumerate(context.copy_of(fed))
        if index == 0 or not context.node.execute_once
    ]
