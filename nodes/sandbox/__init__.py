"""JavaScript, run in V8 in child processes."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.values import UNDEFINED, JsonObject, Value
from . import limits
from .job import SandboxJob

Key = TypeVar("Key")


async def call_trusted(context: Context, script: Path, function: str, *arguments: Any) -> Any:
    """Calls a function that one of stepfold's own scripts declares. JSON in, JSON out."""
    return await _trusted(context, "call", script, function, arguments)


async def call_trusted_for_each(
    context: Context, script: Path, function: str, calls: Mapping[Key, Sequence[Any]]
) -> dict[Key, Value | NodeError]:
    """Calls it with each list of arguments, all in one job. A call that throws gives its error."""
    if not calls:
        return {}
    outcomes = await _trusted(context, "callEach", script, function, list(calls.values()))
    return {
        key: NodeError(each["error"]) if "error" in each else each.get("value", UNDEFINED)
        for key, each in zip(calls, outcomes, strict=True)
    }


async def _trusted(
    context: Context, way: str, script: Path, function: str, arguments: Sequence[Any]
) -> Any:
    return await SandboxJob(
        context,
        f"sandbox/trusted:{way}",
        [str(script), function, arguments],
        cast(type[Any], Any),
        seconds=limits.code_seconds(),
        questions={"script": lambda: _read(script)},
    ).run()


async def sort_with(context: Context, comparator: str, values: Sequence[JsonObject]) -> list[int]:
    """The indexes of the items' JSON, ordered by a user's function body over items `a` and `b`."""
    return await SandboxJob(
        context, "code/sort:order", [comparator, values], list[int], seconds=limits.code_seconds()
    ).run(is_long=True)


@cache
def _read(script: Path) -> str:
    return script.read_text(encoding="utf-8")
