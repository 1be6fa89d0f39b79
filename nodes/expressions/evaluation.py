"""Evaluates templates: in Python where they are plain, and the rest in one job for V8."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from msgspec import Struct, convert

from ..sandbox import limits
from ..sandbox.job import SandboxJob
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.threads import MANY_BYTES
from ..sdk.values import UNDEFINED, Moment, Value, is_array, is_object
from .answers import SandboxAnswers
from .plain import DoubtError, PlainTemplate
from .run_data import RunData
from .template import Template

ITEMS_PER_TURN = 2000
"""After so many items, other runs get a turn."""
ITEMS_PER_SAMPLE = 25
"""One value in so many is measured, to tell how much memory they all take."""
MEMORY_PER_JSON_BYTE = 10

Special = tuple[list[int | str], Literal["undefined", "number", "moment", "error"], Any]
"""What JSON cannot hold: its path among the rows, its kind, and its detail."""

FEW_EVALUATIONS = 100
"""Up to so many, a node's expressions may go in one batch with other runs'."""


class Packed(Struct, array_like=True):
    rows: list[list[Value]]
    specials: list[Special]


async def evaluate(
    context: Context,
    templates: Sequence[Template],
    indexes: Sequence[int],
    variables: Mapping[str, Value] | None = None,
) -> Sequence[Sequence[Value]]:
    """A row for each item index, holding each template's value or the `NodeError` that it gave.

    Running out of time or memory is no item's error: it is raised.
    """
    if not templates or not indexes:
        return [()] * len(indexes)
    data = RunData(context)
    columns: list[Sequence[Value] | None] = []
    left: list[Template] = []
    for template in templates:
        columns.append(template.plain and await _in_python(template.plain, data, indexes))
        if columns[-1] is None:
            left.append(template)
    if not left:
        return list(zip(*cast("list[Sequence[Value]]", columns), strict=True))
    rows = await in_v8(left, data, indexes, variables)
    if len(left) == len(templates):
        return rows
    from_v8 = zip(*rows, strict=True)
    return list(zip(*[column or next(from_v8) for column in columns], strict=True))


async def _in_python(
    render: PlainTemplate, data: RunData, indexes: Sequence[int]
) -> list[Value] | None:
    column: list[Value] = []
    built = 0
    for index in indexes:
        try:
            column.append(render(data, index))
        except NodeError as error:
            column.append(error)
        except (DoubtError, RecursionError):
            return None
        if len(column) % ITEMS_PER_SAMPLE == 0:
            if column[-1] is not column[-2]:  # else the items share it
                _check_memory(data, built := built + ITEMS_PER_SAMPLE * _memory_of(column[-1]))
            if len(column) % ITEMS_PER_TURN == 0:
                await asyncio.sleep(0)
    return column


def _memory_of(value: Value) -> int:
    """Roughly, in bytes. Text within an object or a list is not copied with it."""
    if is_object(value) or is_array(value):
        members = value.values() if is_object(value) else value
        return sys.getsizeof(value) + sum(_memory_of(m) for m in members if type(m) is not str)
    return len(value) if type(value) is str else 0


def _check_memory(data: RunData, built: int) -> None:
    """Each item may get a copy of something large. That has the limit that it would have in V8."""
    if built > MANY_BYTES and built > (limit_mb := limits.memory_mb()) << 20:
        given = data.context.run.payloads.size(data.batch.payload) if data.batch.payload else 0
        if built > (limit_mb << 20) + MEMORY_PER_JSON_BYTE * given:
            raise NodeError(
                f"An expression's values for all items would take more than {limit_mb:,} MB",
                description="Work on fewer items at a time, or raise STEPFOLD_CODE_MEMORY_MB",
            )


async def in_v8(
    templates: Sequence[Template],
    data: RunData,
    indexes: Sequence[int],
    variables: Mapping[str, Value] | None = None,
) -> list[list[Value]]:
    answers = SandboxAnswers(data)
    evaluations = len(templates) * len(indexes)
    job = SandboxJob(
        data.context,
        "expressions/evaluate:evaluate",
        [[template.parts for template in templates], answers.given(indexes, variables)],
        Packed,
        seconds=limits.EXPRESSION_SECONDS + limits.SECONDS_PER_EVALUATION * evaluations,
        questions=answers.questions(),
    )
    packed = await (job.run_in_batch() if evaluations <= FEW_EVALUATIONS else job.run())
    for (*path, last), kind, detail in packed.specials:
        holder: Any = packed.rows
        for key in path:
            holder = holder[key]
        holder[last] = _special(kind, detail)
    return packed.rows


def _special(kind: str, detail: Any) -> Value:
    match kind:
        case "number":
            return float(detail)
        case "moment":
            return Moment(*detail)
        case "error":
            return NodeError.of(convert(detail, Failure))
        case _:
            return UNDEFINED
