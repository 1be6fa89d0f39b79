"""The program in which a Python Code node runs. It uses only the standard library.

It reads a job as JSON from its input, and writes a `value` or an `error` for each call of the code
to its output. They come in lines, each a list of several, so that none takes long to read. A line
that begins with `+` has more of the list that the last call returned. Whatever the code prints goes
to standard error.
"""

import ast
import datetime
import json
import math
import os
import resource
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any, Self, cast

_FILE_NAME = "<code>"
VALUES_PER_LINE = 500


class Record(dict[str, Any]):
    """Code for the older `python` language reads fields as attributes and calls `to_py`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def to_py(self) -> Self:
        return self


class Array(list[Any]):
    def to_py(self) -> Self:
        return self


def _as_records(value: Any) -> Any:
    if isinstance(value, dict):
        fields = cast(dict[str, Any], value)
        return Record({key: _as_records(each) for key, each in fields.items()})
    return Array(map(_as_records, cast(list[Any], value))) if isinstance(value, list) else value


class Items:
    """What `_input` and `_('Node')` are."""

    def __init__(self, items: list[Any], item: Callable[[], Any]) -> None:
        self._items = items
        self._item = item

    @property
    def item(self) -> Any:
        return self._item()

    def all(self) -> list[Any]:
        return self._items

    def first(self) -> Any:
        return self._items[0] if self._items else None

    def last(self) -> Any:
        return self._items[-1] if self._items else None


class OtherNode(Items):
    def __init__(self, node: dict[str, Any], index: int) -> None:
        super().__init__(_known(node["all"]), lambda: self.itemMatching(index))
        self._matching = node["matching"]

    def itemMatching(self, index: int) -> Any:
        return _known(self._matching[index])


def _known(answer: dict[str, Any]) -> Any:
    if "error" in answer:
        raise LookupError(answer["error"])
    return answer["value"]


def _variables(job: dict[str, Any], index: int) -> dict[str, Any]:
    items = job["items"]
    item = items[index] if items else None

    def other_node(name: str) -> OtherNode:
        if name not in job["nodes"]:
            raise LookupError(f"No node named {name!r} is written out in the code, as _('Name')")
        return OtherNode(job["nodes"][name], index)

    return {
        **job["variables"],
        "_items": items,
        "_item": item,
        "_json": item and item["json"],
        "_input": Items(items, lambda: item),
        "_itemIndex": index,
        "_": other_node,
    }


@cache
def _compile(source: str) -> CodeType:
    """As the body of a function, so that it may `return` and its lines keep their numbers."""
    body = ast.parse(source, _FILE_NAME).body or [ast.Pass()]
    module = ast.parse("def _code(): pass")
    cast(ast.FunctionDef, module.body[0]).body = body
    return compile(ast.fix_missing_locations(module), _FILE_NAME, "exec")


def _call(code: CodeType, variables: dict[str, Any]) -> Any:
    exec(code, variables)
    return variables["_code"]()


def _plain(value: Any) -> Any:
    """JSON for a value, with JavaScript's null for a number that is not finite."""
    if isinstance(value, dict):
        return {_key(key): _plain(each) for key, each in cast(dict[Any, Any], value).items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(each) for each in cast(list[Any], value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def _key(key: Any) -> Any:
    return key if key is None or isinstance(key, str | int | float) else str(key)


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "The code ran out of memory"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == _FILE_NAME]
    return f"{type(error).__name__}: {error}" + (f" [line {lines[-1]}]" if lines else "")


def _results(job: dict[str, Any]) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = []
    for index in range(len(job["items"]) if job["eachItem"] else 1):
        try:
            returned = _call(_compile(job["source"]), _variables(job, index))
            results.append({"value": _plain(returned)})
        except BaseException as error:
            results.append({"error": {"message": _describe(error)}})
            if not job["goOn"]:
                break
    return results


def _lines(results: list[dict[str, Any]]) -> Iterator[str]:
    returned: list[Any] = []
    if len(results) == 1 and isinstance(results[0].get("value"), list):
        returned, results = results[0]["value"], [{"value": []}]
    for start in range(0, len(results) or 1, VALUES_PER_LINE):
        yield f"{json.dumps(results[start : start + VALUES_PER_LINE])}\n"
    for start in range(0, len(returned), VALUES_PER_LINE):
        yield f"+{json.dumps(returned[start : start + VALUES_PER_LINE])}\n"


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    job = json.load(sys.stdin)
    limit, ceiling = job["maxMemoryBytes"], resource.getrlimit(resource.RLIMIT_DATA)[1]
    if ceiling == resource.RLIM_INFINITY or limit < ceiling:  # a process may not raise its own
        # macOS rejects a limit below all that the process has mapped, which is hundreds of GB.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    with replies:
        replies.writelines(_lines(_results(_as_records(job) if job["records"] else job)))
    # Threads that the code left running must not keep the node waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
