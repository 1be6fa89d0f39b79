"""What agents and chains share: where the prompt comes from, and the pace of their items."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ..http.calls import CONCURRENCY
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item
from ..sdk.parameters import F, Options, Parameters
from ..sdk.values import JsonObject, Value, is_object

Result = TypeVar("Result")
Handle = Callable[[int, Item, F], Awaitable[Sequence[Result]]]

_SOURCES = {"auto": "={{ $json.chatInput }}", "guardrails": "={{ $json.guardrailsInput }}"}


def prompt_parameter(raw: JsonObject) -> Value:
    return _SOURCES.get(str(raw.get("promptType", "auto")), raw.get("text", ""))


def require_prompt(text: str) -> str:
    if not text.strip():
        raise NodeError(
            "There is no text for the model",
            description="The node's text is empty, or the item lacks the field that it reads.",
        )
    return text


class _Batching(Options, frozen=True):
    batch_size: int | None = None
    delay_between_batches: float = 0


class Pace:
    def __init__(self, batching: Value, usual_size: int) -> None:
        self._batching = Parameters(_Batching, batching if is_object(batching) else {})
        self._usual_size = usual_size

    async def of(
        self, context: Context, handle: Handle[F, Result]
    ) -> tuple[Handle[F, Result], int]:
        """`handle` with a pause before each batch but the first, and how many may run at once."""
        batching = await self._batching.for_item(context)
        size = max(batching.batch_size or self._usual_size, 1)
        gate = asyncio.Lock()

        async def paced(index: int, item: Item, given: F) -> Sequence[Result]:
            async with gate:
                if index and index % size == 0:
                    await asyncio.sleep(batching.delay_between_batches / 1000)
            return await handle(index, item, given)

        return paced, min(size, CONCURRENCY)
