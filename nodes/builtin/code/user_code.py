"""Runs a user's JavaScript with the `$` variables, `helpers`, the console and static data."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, TypeVar

from msgspec import Struct

from ...expressions.answers import SandboxAnswers
from ...expressions.needs import needs_of_code
from ...expressions.run_data import RunData
from ...sandbox import limits
from ...sandbox.console import MAX_JAVASCRIPT_LINE_LENGTH, print_line
from ...sandbox.job import SandboxJob
from ...sandbox.packages import Packages, offered
from ...sandbox.questions import Rows
from ...sdk.context import Context
from ...sdk.errors import Failure, NodeError
from ...sdk.items import File
from ...sdk.node_type import Need
from ...sdk.threads import empty_slowly, in_thread_if
from ...sdk.values import UNDEFINED, Value
from ..files import contents
from .static_data import Seen, StaticData

T = TypeVar("T")

Style = Literal["allItems", "eachItem", "function", "functionItem", "value"]
"""An entry of js/code/styles.js."""

_REQUIRED = re.compile(r"""\brequire\s*\(\s*['"`](?:node:)?([^'"`$\n]+)['"`]\s*\)""")
_COMMENT_LINE = re.compile(r"^[ \t]*(//|/?\*).*", re.MULTILINE)

_ASKED_ONCE = frozenset(
    ("labels", "package", "print", "resumeUrl", "setLabel", "staticData", "staticDataNews", "vars")
)


class CodeOutcome(Struct, gc=False):
    """Of one call of the code."""

    value: Value = UNDEFINED
    error: Failure | None = None


class _Report(Struct, rename="camel"):
    """Its rows are the outcomes of code that runs for each item, or else the list it returned."""

    static_data: Seen
    outcome: CodeOutcome | None = None
    is_list: bool = False


async def run_code(
    context: Context, source: str, variables: Mapping[str, Value] | None = None
) -> Value:
    """What the body of an async function returns, as JSON. `variables` are further globals."""
    (outcome,) = await run_source(context, source, "value", list[CodeOutcome], variables)
    if outcome.error:
        raise NodeError.of(outcome.error)
    return outcome.value


async def run_source(
    context: Context,
    source: str,
    style: Style,
    conclude: Callable[[list[CodeOutcome]], T],
    variables: Mapping[str, Value] | None = None,
) -> T:
    """What `conclude` makes of the outcomes, in a thread if they are large.

    There is one for each call. Unless the node goes on after errors, an error is the last.
    """
    data = RunData(context, count=1 if context.node.execute_once else None)
    answers = SandboxAnswers(data)
    goes_on = context.node.continues_on_error
    static, rows = StaticData(context), Rows()
    await static.begin(source)
    report = await SandboxJob(
        context,
        "code/run:run",
        [source, style, answers.given(range(data.count), variables), goes_on],
        _Report,
        seconds=limits.code_seconds(),
        questions={
            **answers.questions(),
            **Packages(context.host.shared.common.peek).questions(),
            "offered": offered,
            "print": partial(print_line, context, max_length=MAX_JAVASCRIPT_LINE_LENGTH),
            "staticData": static.read,
            "staticDataNews": static.news,
        },
        asked_once=_ASKED_ONCE,
        calls={
            "httpRequest": partial(_request, context, static, legacy=False),
            "request": partial(_request, context, static, legacy=True),
            "storeFile": partial(_store_file, context),
        },
        rows=rows,
    ).run(is_long=True)
    await static.end(report.static_data)
    return await in_thread_if(rows.is_large, _concluded, report, rows, conclude)


def _concluded(report: _Report, rows: Rows, conclude: Callable[[list[CodeOutcome]], T]) -> T:
    if report.is_list:
        return conclude([CodeOutcome(rows.take(list[Value]))])
    outcomes = [report.outcome] if report.outcome else rows.take(list[CodeOutcome])
    try:
        return conclude(outcomes)
    finally:
        empty_slowly([outcomes])


def needs_of_source(source: str) -> Iterator[Need]:
    code = _COMMENT_LINE.sub("", source)
    yield from needs_of_code(code)
    for module in _REQUIRED.findall(code):
        if module not in offered().modules:
            yield Need("module", module)


async def _request(
    context: Context, static: StaticData, item: int, options: Any, changed: Seen, *, legacy: bool
) -> Any:
    from ...http.from_code import request

    number = await static.before_call(item, changed)
    try:
        reply = await request(context, item, options, legacy)
    except NodeError:
        await static.after_call(item, number)
        raise
    await static.after_call(item, number)
    return reply


async def _store_file(context: Context, data: str, name: Value, mime_type: Value) -> File:
    labels = str(name or ""), str(mime_type or "")
    return await contents.store(context, base64.b64decode(data), *labels)
