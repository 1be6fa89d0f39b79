"""JavaScript, run in V8 in child processes."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, cast

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.threads import MANY_ITEMS, in_thread_if
from ..sdk.values import UNDEFINED, JsonObject, Value
from . import limits
from .job import SandboxJob
from .questions import Rows

Key = TypeVar("Key")


async def call_trusted(context: Context, script: Path, function: str, *arguments: Any) -> Any:
    """Calls a function that one of stepfold's own scripts declares. JSON in, JSON out."""
    return await _trusted(context, "call", script, function, arguments)


async def call_trusted_for_each(
    context: Context, script: Path, function: str, calls: Mapping[Key, Sequence[Any]]
) -> dict[Key, Value | NodeError]:
    """Calls it with each list of arguments, many to a job. A call that throws gives its error."""
    results: dict[Key, Value | NodeError] = {}
    remaining, rows = iter(calls.items()), Rows()
    while some := dict(islice(remaining, MANY_ITEMS)):
        await _trusted(context, "callEach", script, function, list(some.values()), rows)
        outcomes = await in_thread_if(rows.is_large, rows.take, list[JsonObject])
        for key, each in zip(some, outcomes, strict=True):
            results[key] = (
                NodeError(each["error"]) if "error" in each else each.get("value", UNDEFINED)
            )
    return results


async def _trusted(
    context: Context,
    way: str,
    script: Path,
    function: str,
    arguments: Sequence[Any],
    rows: Rows | None = None,
) -> Any:
    return await SandboxJob(
        context,
        f"sandbox/trusted:{way}",
        [str(script), function, arguments],
        cast(type[Any], Any),
        seconds=limits.code_seconds(),
        questions={"script": lambda: _read(script)},
        rows=rows,
    ).run()


async def sort_with(context: Context, comparator: str, values: Sequence[JsonObject]) -> list[int]:
    """The indexes of the items' JSON, ordered by a user's function body over items `a` and `b`."""
    rows = Rows()

    def values_from(first: int) -> Sequence[JsonObject]:
        return values[first : first + MANY_ITEMS]

    await SandboxJob(
        context,
        "code/sort:order",
        [comparator, len(values)],
        NoneType,
        seconds=limits.code_seconds(),
        questions={"values": values_from},
        rows=rows,
    ).run(is_long=True)
    return await in_thread_if(rows.is_large, rows.take, list[int])


@cache
def _read(script: Path) -> str:
    return script.read_text(encoding="utf-8")
