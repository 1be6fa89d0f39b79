"""Set Metrics: an item of scores for each item."""

import math
from typing import Annotated

from ....engine.workflow import Node
from ...ai.tools.tool import tool_name
from ...sdk.context import Context
from ...sdk.conversion import describe, number_of, plain
from ...sdk.each_item import each_item, fail_node
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Inside, Options, Parameters, When, fixed_choice
from ...sdk.paths import field_names, get_field
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, Value, is_array, is_object, to_json
from .judging import CORRECTNESS, HELPFULNESS


class _Options(Options, frozen=True):
    metric_name: str | None = None
    input_prompt: str | None = None


class _Assignment(Fields, frozen=True):
    name: str = ""
    value: Value = ""


_USUAL_NAMES = {
    "categorization": "Categorization",
    "stringSimilarity": "String similarity",
    "toolsUsed": "Tools Used",
    "correctness": "Correctness",
    "helpfulness": "Helpfulness",
}
"""Of the metrics that give one score."""

_COMPARING = ("categorization", "stringSimilarity", "correctness")


class _Scoring(Fields, frozen=True):
    metric: str = ""
    metrics: Annotated[list[_Assignment], Inside("assignments"), When(metric="customMetrics")] = []
    expected_answer: Annotated[str, When(metric=_COMPARING)] = ""
    actual_answer: Annotated[str, When(metric=(*_COMPARING, "helpfulness"))] = ""
    user_query: Annotated[str, When(metric="helpfulness")] = ""
    expected_tools: Annotated[str, When(metric="toolsUsed")] = ""
    intermediate_steps: Annotated[Value, When(metric="toolsUsed")] = ""
    prompt: Annotated[str, When(metric=("correctness", "helpfulness"))] = ""
    options: Annotated[_Options, When(metric=tuple(_USUAL_NAMES))] = _Options()


class Metrics:
    def __init__(self, node: Node) -> None:
        usual = "correctness" if node.version >= 4.7 else "customMetrics"
        metric = fixed_choice(node.parameters, "metric", usual, ["customMetrics", *_USUAL_NAMES])
        self._scoring = Parameters(_Scoring, node.parameters | {"metric": metric})

    async def score(self, context: Context) -> list[Item]:
        async def handle(index: int, _: Item, given: _Scoring) -> list[Item]:
            if given.metric == "customMetrics":
                return [Item(to_json(_custom(given.metrics)), index)]
            name = given.options.metric_name or _USUAL_NAMES[given.metric]
            return [Item({name: to_json(await _score(context, index, given))}, index)]

        return await each_item(context, self._scoring, handle, fail_node)


async def _score(context: Context, index: int, given: _Scoring) -> float:
    if given.metric == "toolsUsed":
        return _share_used(given.expected_tools, given.intermediate_steps)
    if given.metric == "helpfulness":
        query = _required(given.user_query, "user's query")
        actual = _required(given.actual_answer, "response")
        judge = HELPFULNESS.told(given.prompt, given.options.input_prompt)
        return await judge.score(context, index, user_query=query, actual_answer=actual)

    expected = _required(given.expected_answer, "expected answer")
    actual = _required(given.actual_answer, "actual answer")
    if given.metric == "categorization":
        return int(expected == actual)
    if given.metric == "stringSimilarity":
        return await _similarity(expected, actual)
    judge = CORRECTNESS.told(given.prompt, given.options.input_prompt)
    return await judge.score(context, index, expected_answer=expected, actual_answer=actual)


def _required(text: str, subject: str) -> str:
    if not text.strip():
        raise NodeError(f"The {subject} is empty")
    return text.strip()


def _custom(metrics: list[_Assignment]) -> JsonObject:
    if not metrics:
        raise NodeError("Add at least one metric to set")
    scores: JsonObject = {}
    for each in metrics:
        if not each.name:
            raise NodeError("A metric has no name")
        scores[each.name] = number_of(plain(each.value))
        if math.isnan(scores[each.name]):
            raise NodeError(f"The metric {each.name!r} is {describe(each.value)}, and no number")
    return scores


async def _similarity(*answers: str) -> float:
    from rapidfuzz.distance import Levenshtein

    # JavaScript counts UTF-16 code units.
    expected, actual = (memoryview(text.encode("utf-16-le")).cast("H").tolist() for text in answers)
    distance = await in_thread(Levenshtein.distance, expected, actual)
    return 1 - distance / max(len(expected), len(actual))


def _share_used(expected_tools: str, steps: Value) -> float:
    if not (expected := [tool_name(name).lower() for name in field_names(expected_tools)]):
        raise NodeError("Name at least one tool that is expected")
    if not is_array(steps):
        raise NodeError(
            "The intermediate steps are not a list",
            description="Turn on the agent's option Return Intermediate Steps, and give them here.",
        )
    tools = (get_field(step, "action.tool") for step in steps if is_object(step))
    used = {tool.lower() for tool in tools if isinstance(tool, str)}
    return sum(name in used for name in expected) / len(expected)
