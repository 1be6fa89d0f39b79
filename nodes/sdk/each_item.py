"""The one way to loop over a node's items and to handle their errors."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar

from .context import Context
from .errors import NodeError
from .items import Item
from .parameters import F, Fields, Parameters

Result = TypeVar("Result")

ITEMS_PER_TURN = 500
"""After so many items, other runs get a turn."""

WORKERS_PER_TURN = 16
"""Items are begun a few at each turn of the event loop. So other runs get their turns, and
if items finish quickly, few are ever under way at once."""

NO_PARAMETERS = Parameters(Fields, {})


def error_item(index: int, item: Item, error: NodeError) -> Item:
    return Item({"error": error.message}, index)


def fail_node(index: int, item: Item, error: NodeError) -> NoReturn:
    """For versions of nodes in which one bad item fails them all, whatever `onError` says."""
    raise error


async def each_item(
    context: Context,
    parameters: Parameters[F],
    handle: Callable[[int, Item, F], Awaitable[Sequence[Result]]],
    failed: Callable[[int, Item, NodeError], Result] = error_item,
    concurrency: int = 1,
) -> list[Result]:
    """What `handle` makes of each item, in the items' order.

    If the node goes on after errors, `failed` stands in for an item that fails. If not, no
    further item is begun, those under way finish, and the first one's error is raised.
    """
    parameters_of = await parameters.for_items(context, range(context.count))
    items = context.items
    results: list[Sequence[Result]] = [()] * len(items)
    errors: dict[int, NodeError] = {}
    remaining, begun = enumerate(items), 0

    async def work() -> None:
        nonlocal begun
        for index, item in remaining:
            begun += 1
            if errors:
                return
            try:
                results[index] = await handle(index, item, parameters_of(index))
            except NodeError as error:
                error.item_index = index
                context.failed_items.add(index)
                if error.is_final:
                    context.final_items.add(index)
                if context.node.continues_on_error:
                    results[index] = [failed(index, item, error)]
                else:
                    errors[index] = error
            if (index + 1) % ITEMS_PER_TURN == 0:
                await asyncio.sleep(0)

    if (workers := min(concurrency, len(items))) <= 1:
        await work()
    else:
        async with asyncio.TaskGroup() as group:
            for started in range(1, workers + 1):
                if errors or begun == len(items):
                    break
                group.create_task(work())
                if started % WORKERS_PER_TURN == 0:
                    await asyncio.sleep(0)
    if errors:
        raise errors[min(errors)]
    return [result for made in results for result in made]
