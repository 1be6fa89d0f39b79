"""Evaluates templates: in Python where they are plain, and the rest together in V8."""

import asyncio
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, starmap
from time import monotonic
from typing import Any, Literal, cast

from msgspec import convert

from ..sandbox import limits
from ..sandbox.job import SandboxJob
from ..sandbox.questions import Rows
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.threads import MANY_BYTES, MANY_ITEMS, in_thread_if
from ..sdk.values import UNDEFINED, Moment, Value, is_array, is_object
from .answers import SandboxAnswers
from .operators import DoubtError
from .plain import PlainTemplate
from .run_data import RunData
from .template import Template

TURN_S = 0.005
"""After so long with plain expressions, other runs get a turn."""
ITEMS_PER_SAMPLE = 25
"""One value in so many is measured, to tell how much memory they all take."""
MEMORY_PER_JSON_BYTE = 10

Special = tuple[list[int | str], Literal["undefined", "number", "moment", "error"], Any]
"""What JSON cannot hold: its path in its row, its kind, and its detail."""

_ROWS = list[list[Value]]

FEW_PARTS = 4
"""So many can be freed on the event loop."""

FEW_EVALUATIONS = 100
"""Up to so many, a node's expressions may go in one batch with other runs'."""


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
    data, sent = RunData(context), Rows()
    if variables:
        data.variables = variables
    rows: list[Sequence[Value]] = []
    for chunk in _chunks(data, indexes) if context.is_large else (indexes,):
        rows += await _rows(templates, data, chunk, sent)
        if context.is_large:
            await _drop_unused(data)
    while len(data.decoded) > FEW_PARTS:
        await _drop_unused(data)
    return rows


async def _drop_unused(data: RunData) -> None:
    await in_thread_if(len(data.decoded) > FEW_PARTS, data.decoded.drop_unused)


def _chunks(data: RunData, indexes: Sequence[int]) -> Iterable[Sequence[int]]:
    """A large input is evaluated a part at a time, so that V8 never holds all of it."""
    if indexes == range(data.batch.count):
        return starmap(range, pairwise(data.input_parts.starts))
    return (indexes[first : first + MANY_ITEMS] for first in range(0, len(indexes), MANY_ITEMS))


async def _rows(
    templates: Sequence[Template],
    data: RunData,
    indexes: Sequence[int],
    sent: Rows,
) -> Iterable[Sequence[Value]]:
    columns: list[Sequence[Value] | None] = []
    left: list[Template] = []
    for template in templates:
        columns.append(template.plain and await _in_python(template.plain, data, indexes))
        if columns[-1] is None:
            left.append(template)
    if not left:
        return zip(*cast("list[Sequence[Value]]", columns), strict=True)
    rows = await _in_v8(left, data, indexes, sent)
    if len(left) == len(templates):
        return rows
    from_v8 = zip(*rows, strict=True)
    return zip(*[column or next(from_v8) for column in columns], strict=True)


async def _in_python(
    render: PlainTemplate, data: RunData, indexes: Sequence[int]
) -> list[Value] | None:
    column: list[Value] = []
    turn_ends = monotonic() + TURN_S
    for index in indexes:
        try:
            column.append(render(data, index))
        except NodeError as error:
            column.append(error)
        except (DoubtError, RecursionError):
            return None
        if len(column) % ITEMS_PER_SAMPLE:
            continue
        if column[-1] is not column[-2] and (size := _memory_of(column[-1])):
            data.built_bytes += ITEMS_PER_SAMPLE * size
            _check_memory(data)
        if monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = monotonic() + TURN_S
    return column


def _memory_of(value: Value) -> int:
    """Roughly, in bytes. Text within an object or a list is not copied with it."""
    if is_object(value) or is_array(value):
        members = value.values() if is_object(value) else value
        return sys.getsizeof(value) + sum(_memory_of(m) for m in members if type(m) is not str)
    return len(value) if type(value) is str else 0


def _check_memory(data: RunData) -> None:
    """Each item may get a copy of something large. That has the limit that it would have in V8."""
    built = data.built_bytes
    if built > MANY_BYTES and built > (limit_mb := limits.memory_mb()) << 20:
        given = data.context.run.payloads.size(data.batch.payload) if data.batch.payload else 0
        if built > (limit_mb << 20) + MEMORY_PER_JSON_BYTE * given:
            raise NodeError(
                f"An expression's values for all items would take more than {limit_mb:,} MB",
                description="Work on fewer items at a time, or raise STEPFOLD_CODE_MEMORY_MB",
            )


async def _in_v8(
    templates: Sequence[Template],
    data: RunData,
    indexes: Sequence[int],
    sent: Rows,
) -> list[list[Value]]:
    answers = SandboxAnswers(data)
    evaluations = len(templates) * len(indexes)
    given = await in_thread_if(
        data.context.is_large and len(indexes) > 1, answers.given, indexes, data.variables
    )
    job = SandboxJob(
        data.context,
        "expressions/evaluate:evaluate",
        [[template.parts for template in templates], given],
        bool,
        seconds=limits.EXPRESSION_SECONDS + limits.SECONDS_PER_EVALUATION * evaluations,
        questions=answers.questions(),
        rows=sent,
    )
    has_specials = await (job.run_in_batch() if evaluations <= FEW_EVALUATIONS else job.run())
    return await in_thread_if(sent.is_large, _unpacked, sent, len(templates), has_specials)


def _unpacked(sent: Rows, width: int, has_specials: bool) -> list[list[Value]]:
    """A row that has any specials lists them after its values."""
    rows = sent.take(_ROWS)
    for row in rows if has_specials else ():
        specials: list[Special] = row.pop() if len(row) > width else []
        for (*path, last), kind, detail in specials:
            holder: Any = row
            for key in path:
                holder = holder[key]
            holder[last] = _special(kind, detail)
    return rows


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
