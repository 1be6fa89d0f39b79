"""JavaScript, run in V8 in child processes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

from ..sdk.context import Context
from ..sdk.values import JsonObject
from . import limits
from .job import SandboxJob


async def call_trusted(context: Context, script: Path, function: str, *arguments: Any) -> Any:
    """Calls a function that one of stepfold's own scripts declares. JSON in, JSON out."""
    return await SandboxJob(
        context,
        "sandbox/trusted:call",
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
