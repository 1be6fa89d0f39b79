"""Set Metrics: an item of scores for each item."""

import math
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from ....engine.workflow import Node
from ...ai.tools.tool import tool_name
from ...sdk.context import Context
from ...sdk.conversion import describe, number_of, plain
from ...sdk.each_item import each_item, fail_node
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Inside, Options, Parameters, fixed_choice
from ...sdk.paths import get_field
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, Value, is_array, is_object, to_json
from .judging import CORRECTNESS, HELPFULNESS


class _Options(Options, frozen=True):
    metric_name: str | None = None
    input_prompt: str | None = None


class _Named(Fields, frozen=True):
    options: _Options = _Options()


class _Comparing(_Named, frozen=True):
    expected_answer: str = ""
    actual_answer: str = ""

    def answers(self) -> tuple[str, str]:
        expected = _required(self.expected_answer, "expected answer")
        return expected, _required(self.actual_answer, "actual answer")


class _Correctness(_Comparing, frozen=True):
    prompt: str | None = None


class _Helpfulness(_Named, frozen=True):
    user_query: str = ""
    actual_answer: str = ""
    prompt: str | None = None


class _ToolsUsed(_Named, frozen=True):
    expected_tools: str = ""
    intermediate_steps: Value = ""


class _Assignment(Fields, frozen=True):
    name: str = ""
    value: Value = ""


class _Custom(Fields, frozen=True):
    metrics: Annotated[list[_Assignment], Inside("assignments")] = []


def _required(text: str, subject: str) -> str:
    if not text.strip():
        raise NodeError(f"The {subject} is empty")
    return text.strip()


def _named(settings: _Named, usual_name: str, score: float) -> JsonObject:
    return {settings.options.metric_name or usual_name: score}


async def _custom(_: Context, __: int, settings: _Custom) -> JsonObject:
    if not settings.metrics:
        raise NodeError("Add at least one metric to set")
    scores: JsonObject = {}
    for each in settings.metrics:
        if not each.name:
            raise NodeError("A metric has no name")
        scores[each.name] = number_of(plain(each.value))
        if math.isnan(scores[each.name]):
            raise NodeError(f"The metric {each.name!r} is {describe(each.value)}, and no number")
    return scores


async def _categorization(_: Context, __: int, settings: _Comparing) -> JsonObject:
    expected, actual = settings.answers()
    return _named(settings, "Categorization", int(expected == actual))


async def _similarity(_: Context, __: int, settings: _Comparing) -> JsonObject:
    from rapidfuzz.distance import Levenshtein

    # JavaScript counts UTF-16 code units.
    expected, actual = (
        memoryview(text.encode("utf-16-le")).cast("H").tolist() for text in settings.answers()
    )
    distance = await in_thread(Levenshtein.distance, expected, actual)
    return _named(settings, "String similarity", 1 - distance / max(len(expected), len(actual)))


async def _tools_used(_: Context, __: int, settings: _ToolsUsed) -> JsonObject:
    names = filter(None, map(str.strip, settings.expected_tools.split(",")))
    if not (expected := [tool_name(name).lower() for name in names]):
        raise NodeError("Name at least one tool that is expected")
    if not is_array(steps := settings.intermediate_steps):
        raise NodeError(
            "The intermediate steps are not a list",
            description="Turn on the agent's option Return Intermediate Steps, and give them here.",
        )
    tools = (get_field(step, "action.tool") for step in steps if is_object(step))
    used = {tool.lower() for tool in tools if isinstance(tool, str)}
    return _named(settings, "Tools Used", sum(name in used for name in expected) / len(expected))


async def _correctness(context: Context, index: int, settings: _Correctness) -> JsonObject:
    expected, actual = settings.answers()
    judge = CORRECTNESS.told(settings.prompt, settings.options.input_prompt)
    score = await judge.score(context, index, expected_answer=expected, actual_answer=actual)
    return _named(settings, "Correctness", score)


async def _helpfulness(context: Context, index: int, settings: _Helpfulness) -> JsonObject:
    query = _required(settings.user_query, "user's query")
    actual = _required(settings.actual_answer, "response")
    judge = HELPFULNESS.told(settings.prompt, settings.options.input_prompt)
    score = await judge.score(context, index, user_query=query, actual_answer=actual)
    return _named(settings, "Helpfulness", score)


_METRICS: dict[str, tuple[type[Fields], Callable[[Context, int, Any], Awaitable[JsonObject]]]] = {
    "customMetrics": (_Custom, _custom),
    "categorization": (_Comparing, _categorization),
    "stringSimilarity": (_Comparing, _similarity),
    "toolsUsed": (_ToolsUsed, _tools_used),
    "correctness": (_Correctness, _correctness),
    "helpfulness": (_Helpfulness, _helpfulness),
}


class Metrics:
    def __init__(self, node: Node) -> None:
        usual = "correctness" if node.version >= 4.7 else "customMetrics"
        shape, self._measure = _METRICS[fixed_choice(node.parameters, "metric", usual, _METRICS)]
        self._settings = Parameters(shape, node.parameters)

    async def score(self, context: Context) -> list[Item]:
        async def handle(index: int, _: Item, settings: Fields) -> list[Item]:
            return [Item(to_json(await self._measure(context, index, settings)), index)]

        return await each_item(context, self._settings, handle, fail_node)
