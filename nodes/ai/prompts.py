"""What agents and chains share: where the prompt comes from, and the pace of their items."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from math import inf
from typing import TypeVar

from ...engine.workflow import Node
from ..builtin.configured import Configured
from ..sdk.context import Context
from ..sdk.each_item import each_item, error_item
from ..sdk.errors import NodeError
from ..sdk.items import Item
from ..sdk.parameters import F, Options, Parameters
from ..sdk.paths import get_field
from ..sdk.values import JsonObject, Value, is_object
from .chat_input import chat_input, files_alone

Result = TypeVar("Result")

_SOURCES = {"auto": "={{ $json.chatInput }}", "guardrails": "={{ $json.guardrailsInput }}"}
_EARLY_FIELDS = {1: "input", 1.1: "chat_input", 1.2: "chatInput"}


def prompt_parameter(raw: JsonObject) -> Value:
    return _SOURCES.get(str(raw.get("promptType", "auto")), raw.get("text", ""))


def prompt_of(node: Node, early_name: str, fields: Mapping[float, str] = _EARLY_FIELDS) -> Value:
    """Early versions have it under that name, and by default read one of the item's `fields`."""
    if field := fields.get(node.version):
        return node.parameters.get(early_name, f"={{{{ $json.{field} }}}}")
    return prompt_parameter(node.parameters)


CONCURRENCY = 16
"""How many of one node's items are with a model at once."""


def require_prompt(context: Context, text: str) -> str:
    """Models refuse an empty text, so one that a visitor has left out is put into words."""
    if text.strip():
        return text
    if (message := chat_input(context.run)) and (names := files_alone(message)):
        return f"(The user has attached {', '.join(names)}, and has written nothing.)"
    raise NodeError(
        "There is no text for the model",
        description="The node's text is empty, or the item lacks the field that it reads.",
    )


class _Batching(Options, frozen=True):
    batch_size: int | None = None
    delay_between_batches: float = 0


class Paced(Configured[F]):
    """Takes its items in batches, with a pause before each batch but the first."""

    batching_path = "options.batching"
    batches_since = inf
    """From that version on, the usual batch is five items."""

    def __init__(self, node: Node, raw: JsonObject | None = None) -> None:
        super().__init__(node, raw)
        batching = get_field(node.parameters, self.batching_path)
        self._batching = Parameters(_Batching, batching if is_object(batching) else {})
        self._usual_size = 5 if node.version >= self.batches_since else 1

    async def batching(self, context: Context) -> tuple[int, float]:
        """The size of a batch, and the pause in milliseconds."""
        given = await self._batching.for_item(context)
        return max(given.batch_size or self._usual_size, 1), given.delay_between_batches

    async def each_item(
        self,
        context: Context,
        handle: Callable[[int, Item, F], Awaitable[Sequence[Result]]],
        failed: Callable[[int, Item, NodeError], Result] = error_item,
        concurrency: int = CONCURRENCY,
    ) -> list[Result]:
        size, pause_ms = await self.batching(context)
        gate = asyncio.Lock()

        async def paced(index: int, item: Item, given: F) -> Sequence[Result]:
            async with gate:
                if index and index % size == 0:
                    await context.host.pause(pause_ms)
            return await handle(index, item, given)

        return await each_item(context, self.parameters, paced, failed, min(size, concurrency))
