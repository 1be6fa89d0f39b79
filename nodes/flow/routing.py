"""Sends each item to the outputs that a node's rules choose."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from ..context import Context
from ..each_item import ITEMS_PER_TURN, each_item
from ..errors import NodeError
from ..items import Item
from ..parameters import F, Fields, Parameters
from ..values import Value
from .questions import Questions

Trial = Callable[[Questions], object]
Routed = tuple[int, Item]
"""An item and the output that it leaves by."""


class Rules(Fields, frozen=True):
    """A routing node's parameters, as they are for one item."""

    def trials(self) -> Iterable[Trial]:
        """The comparisons that may have a question for the sandbox."""
        return ()

    def choose(self, questions: Questions) -> Iterable[int]:
        """The item's outputs."""
        raise NotImplementedError


R = TypeVar("R", bound=Rules)


class _Evaluated(Parameters[F]):
    """Parameters whose expressions have been evaluated, and must not be again."""

    def __init__(self, parameters_of: Callable[[int], F]) -> None:
        self._parameters_of = parameters_of

    async def for_items(
        self,
        context: Context,
        indexes: Sequence[int],
        variables: Mapping[str, Value] | None = None,
    ) -> Callable[[int], F]:
        return self._parameters_of


async def route(
    context: Context,
    rules: Parameters[R],
    count: int,
    failed: Callable[[int, Item, NodeError], Routed],
) -> list[list[Item]]:
    indexes = range(len(context.items))
    rules_of = cache(await rules.for_items(context, indexes))
    questions = Questions(context)
    for index in indexes:
        await _rehearse(rules_of, index, questions)
    await questions.ask()

    outputs: list[list[Item]] = [[] for _ in range(max(count, 1))]

    async def send(index: int, item: Item, chooser: R) -> Sequence[None]:
        for output in chooser.choose(questions):
            if not 0 <= output < count:
                raise NodeError(f"There is no output {output}: they go from 0 to {count - 1}")
            outputs[output].append(item)
        return ()

    def send_failed(index: int, item: Item, error: NodeError) -> None:
        output, stand_in = failed(index, item, error)
        outputs[output].append(stand_in)

    await each_item(context, _Evaluated(rules_of), send, send_failed)
    return outputs


async def _rehearse(rules_of: Callable[[int], Rules], index: int, questions: Questions) -> None:
    """Notes an item's questions. Its errors come again when it is routed."""
    try:
        trials = rules_of(index).trials()
    except NodeError:
        return
    for trial in trials:
        with suppress(NodeError):
            trial(questions)
    if (index + 1) % ITEMS_PER_TURN == 0:
        await asyncio.sleep(0)
