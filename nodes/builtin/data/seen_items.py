"""Tells new items from those that earlier runs of the workflow have seen."""

import math
from base64 import b64encode
from collections.abc import Sequence
from hashlib import blake2b, md5
from typing import Annotated, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.conversion import describe, json_text, number_of, plain
from ...sdk.errors import NodeError
from ...sdk.host import Shared
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Options, Parameters, When
from ...sdk.paths import js_key_order
from ...sdk.values import Value, is_nullish, to_number, to_text
from ..flow.questions import Questions

NEW_VALUES = "removeItemsWithAlreadySeenKeyValues"
HIGHER_NUMBERS = "removeItemsUpToStoredIncrementalKey"
LATER_DATES = "removeItemsUpToStoredDate"

Parts = tuple[list[str], list[str]]
"""The keys that are new, and the others."""


class HistoryOptions(Options, frozen=True):
    ignored = frozenset({"disableDotNotation", "removeOtherFields"})

    scope: Literal["node", "workflow"] = "node"
    history_size: int = 10_000


class Settings(Fields, frozen=True):
    logic: Literal[
        "removeItemsWithAlreadySeenKeyValues",
        "removeItemsUpToStoredIncrementalKey",
        "removeItemsUpToStoredDate",
    ] = NEW_VALUES
    options: HistoryOptions = HistoryOptions()


class Values(Fields, frozen=True):
    logic: str = NEW_VALUES
    dedupe_value: Annotated[Value, When(logic=NEW_VALUES)] = ""
    incremental_dedupe_value: Annotated[Value, When(logic=HIGHER_NUMBERS)] = ""
    date_dedupe_value: Annotated[Value, When(logic=LATER_DATES)] = ""


class Clearing(Fields, frozen=True):
    mode: Literal["cleanDatabase"] = "cleanDatabase"
    options: HistoryOptions = HistoryOptions()


class History:
    """What a node, or all such nodes of a workflow, remember between runs."""

    def __init__(self, shared: Shared, node: str | None) -> None:
        """`node` is the id or else the name of the node, unless the history is the workflow's."""
        self._shared = shared
        self.name = "seen" if node is None else f"seen:{node}"

    @classmethod
    def of(cls, context: Context, options: HistoryOptions) -> "History":
        node = context.node
        return cls(
            context.host.shared, None if options.scope == "workflow" else node.id or node.name
        )

    def read(self, logic: str) -> Value:
        stored = self._shared.get(self.name)
        if stored is not None and stored["logic"] != logic:
            raise NodeError(
                "The history was made with another way of choosing the items to keep",
                description="Clear it with the operation Clear Deduplication History.",
            )
        return stored and stored["seen"]

    def write(self, logic: str, seen: Value) -> None:
        self._shared.set(self.name, _stored(logic, seen))

    def clear(self) -> None:
        self._shared.set(self.name, None)


class SeenItems:
    """Gives the new items, then the others. Items of one input that share a value stay together."""

    def __init__(self, node: Node) -> None:
        raw = node.parameters
        self._settings = Parameters(Settings, raw)
        self._values = Parameters(Values, raw)
        self._has_value = bool(raw.get("dedupeValue"))

    async def run(self, context: Context) -> Outputs:
        settings = await self._settings.for_item(context)
        if settings.logic == NEW_VALUES and not self._has_value:
            raise NodeError("Give the value by which to tell items apart")
        values_of = await self._values.for_items(context, range(context.count))
        groups: dict[str, list[Item]] = {}
        for index, item in enumerate(context.items):
            groups.setdefault(_key(settings.logic, values_of(index), index), []).append(item)
        keys = list(js_key_order(groups))

        history = History.of(context, settings.options)
        if settings.logic == NEW_VALUES:
            parts, relevant = _by_novelty(keys, history, settings.options.history_size)
        else:
            is_dates = settings.logic == LATER_DATES
            ranks = await _millis(context, keys) if is_dates else [*map(to_number, keys)]
            relevant = history.read(settings.logic)
            parts = _by_rank(dict(zip(keys, ranks, strict=True)), history, settings.logic)
        context.host.note_state(history.name, _stored(settings.logic, relevant))
        return [[item for key in part for item in groups[key]] for part in parts]


class ForgetSeenItems:
    def __init__(self, node: Node) -> None:
        self._settings = Parameters(Clearing, node.parameters)

    async def run(self, context: Context) -> Outputs:
        History.of(context, (await self._settings.for_item(context)).options).clear()
        return [context.items]


def _stored(logic: str, seen: Value) -> Value:
    return {"logic": logic, "seen": seen}


def _key(logic: str, values: Values, index: int) -> str:
    if logic == NEW_VALUES:
        return "" if is_nullish(values.dedupe_value) else json_text(plain(values.dedupe_value))
    value = values.date_dedupe_value if logic == LATER_DATES else values.incremental_dedupe_value
    if is_nullish(value) or not to_text(value):
        raise NodeError(f"Item {index} has no value to compare", item_index=index)
    if logic == LATER_DATES:
        return to_text(value)
    if not math.isfinite(number := number_of(value)):
        raise NodeError(f"Item {index} needs a number, but has {describe(value)}", item_index=index)
    return to_text(number)


async def _millis(context: Context, dates: list[str]) -> Sequence[float]:
    questions = Questions(context)
    return await questions.settle(lambda index: questions.date_time(dates[index]), len(dates))


def _by_novelty(keys: list[str], history: History, size: int) -> tuple[Parts, list[str]]:
    """It also gives the part of the history on which its answer rests."""
    stored: list[str] = history.read(NEW_VALUES) or []
    seen = set(stored)
    digests = {key: _digest(key) for key in keys}
    if any(each.endswith("=") for each in stored):  # only n8n's have padding
        digests |= {key: theirs for key in keys if (theirs := _digest_in_n8n(key)) in seen}
    new = [key for key in keys if digests[key] not in seen]
    if new:
        if (needed := len(stored) + len(new)) > size:
            raise NodeError(
                f"The history would hold {needed:,} values, and its size is {size:,}",
                description="Raise the option History Size, or clear the history.",
            )
        history.write(NEW_VALUES, stored + [digests[key] for key in new])
    old = [key for key in keys if digests[key] in seen]
    return (new, old), [digests[key] for key in old]


def _digest(key: str) -> str:
    """The history outlives the runs, so it holds none of their data."""
    return b64encode(blake2b(key.encode(), digest_size=15).digest()).decode()


def _digest_in_n8n(key: str) -> str:
    """A history that was imported has these, and the values behind them are not known."""
    return b64encode(md5(key.encode(), usedforsecurity=False).digest()).decode()


def _by_rank(ranks: dict[str, float], history: History, logic: str) -> Parts:
    highest: float | None = history.read(logic)
    if highest is None:
        new, old = list(ranks), []
    else:
        rising = sorted(ranks, key=ranks.__getitem__)
        new = [key for key in rising if ranks[key] > highest]
        old = [key for key in rising if ranks[key] <= highest]
    if new:
        history.write(logic, max(ranks.values()))
    return new, old
