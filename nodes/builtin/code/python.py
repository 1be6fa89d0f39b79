"""Runs a Code node's Python in a process of its own."""

import base64
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import cast

import msgspec

from ....engine.data import NO_ITEMS
from ....engine.portions import portions
from ...expressions.lineage import Break
from ...expressions.run_data import RunData
from ...processes.child import inherited
from ...sandbox import limits
from ...sandbox.console import print_line
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.threads import MANY_BYTES, empty_slowly, in_thread_if
from ...sdk.values import JsonObject, Value, is_array, is_object
from .process import run_process
from .returned import items_of
from .user_code import CodeOutcome

MAX_OUTPUT_BYTES = 256 << 20
"""For each of the returned JSON and what the code prints."""

_CHILD = Path(__file__).with_name("python_child.py")

_OTHER_NODE = re.compile(r"""\b_\(\s*(['"])(.+?)\1\s*\)""")
_READS_LINEAGE = re.compile(r"\.item(Matching)?\b")


async def run_python(context: Context, source: str, each_item: bool) -> Outputs:
    context.host.require_real("runs Python, which could reach the outside unseen")
    context.host.permissions.require("python")
    is_large = context.is_large or bool(_OTHER_NODE.search(source))
    ended = await run_process(
        [sys.executable, "-I", "-u", "-X", "utf8", str(_CHILD)],
        inherited("PATH"),
        stdin=await in_thread_if(
            is_large, _encoded_job, context, source, each_item, _vars(context, source)
        ),
        max_output_bytes=MAX_OUTPUT_BYTES,
        max_cpu_seconds=limits.code_seconds(),
    )
    for line in _lines(ended.stderr):
        if not print_line(context, str(line, "utf-8", "replace").removesuffix("\r")):
            break
    if ended.fault:
        raise NodeError(
            f"The Python code {ended.fault}",
            description="STEPFOLD_CODE_TIMEOUT and STEPFOLD_CODE_MEMORY_MB set its limits",
        )
    is_large = len(ended.stdout) > MANY_BYTES
    return [await in_thread_if(is_large, _items, context, ended.stdout, each_item)]


def _items(context: Context, written: bytearray, each_item: bool) -> list[Item]:
    outcomes = _outcomes(written)
    for index, outcome in enumerate(outcomes):
        if each_item and not outcome.error and outcome.value is not None:
            outcome.value = _as_item(outcome.value, index)
    items = items_of(context, outcomes, each_item)
    empty_slowly([outcomes])
    return items


def _as_item(returned: Value, index: int) -> JsonObject:
    if not is_object(returned):
        raise NodeError("The code must return a dictionary, or None", item_index=index)
    files = {"binary": returned.pop("binary")} if "binary" in returned else {}
    return {"json": returned.get("json", returned), **files}


def _lines(data: bytearray) -> Iterator[memoryview]:
    start = 0
    while start < len(data):
        end = found if (found := data.find(b"\n", start)) >= 0 else len(data)
        yield memoryview(data)[start:end]
        start = end + 1


def _outcomes(written: bytearray) -> list[CodeOutcome]:
    """From the lines of `python_child.py`."""
    outcomes: list[CodeOutcome] = []
    try:
        for line in _lines(written):
            if outcomes and is_array(outcomes[-1].value) and line[:1].tobytes() == b"+":
                outcomes[-1].value += msgspec.json.decode(line[1:])
            else:
                outcomes += msgspec.json.decode(line, type=list[CodeOutcome])
    except msgspec.DecodeError as error:
        raise NodeError(f"The Python code's result cannot be read: {error}") from None
    if not written:
        raise NodeError("The Python code's result cannot be read: it ended without one")
    return outcomes


def _vars(context: Context, source: str) -> JsonObject:
    return dict(context.host.variables()) if "_vars" in source else {}


def _encoded_job(
    context: Context, source: str, each_item: bool, variables: JsonObject
) -> list[bytes]:
    pieces = _json_of(_job(context, source, each_item, variables))
    return [b"".join(each) for each in portions(pieces, len, MANY_BYTES)]


def _json_of(value: Value) -> Iterator[bytes]:
    """An iterator stands for a list, whose elements are made and encoded one by one."""
    if is_object(value):
        yield b"{"
        for at, (key, each) in enumerate(value.items()):
            yield b"," * (at > 0) + msgspec.json.encode(key) + b":"
            yield from _json_of(each)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        for at, each in enumerate(cast(Iterator[Value], value)):
            yield b"," * (at > 0) + msgspec.json.encode(each)
        yield b"]"
    else:
        yield msgspec.json.encode(value)


def _job(context: Context, source: str, each_item: bool, variables: JsonObject) -> JsonObject:
    """What `python_child.py` reads. Files' bytes and other nodes' items go only if named."""
    data, workflow = (
        RunData(context, 1 if context.node.execute_once else None),
        context.run.workflow,
    )
    shown = partial(_shown, context, with_data="binary" in source)
    given = context.fed[0].items if context.fed else NO_ITEMS
    items = islice(context.run.payloads.items(given), data.count)
    traced = range(data.count if _READS_LINEAGE.search(source) else 0)

    def all_of(node: str) -> Iterator[JsonObject]:
        _, batch = data.output(node, None, -1)
        return map(shown, context.run.payloads.items(batch))

    def ancestor(node: str, index: int) -> JsonObject:
        end = data.ancestor(node, index)
        if isinstance(end, Break):
            raise end.error(node)
        return shown(data.item_at(end))

    return {
        "source": source,
        "eachItem": each_item,
        "goOn": context.node.continues_on_error,
        "records": context.node.parameters.get("language") == "python",
        "maxMemoryBytes": limits.memory_mb() << 20,
        "items": (shown(item) | {"pairedItem": {"item": at}} for at, item in enumerate(items)),
        "nodes": {
            node: {
                "all": _answer(all_of, node),
                "matching": map(partial(_answer, ancestor), repeat(node), traced),
            }
            for node in {name for _, name in _OTHER_NODE.findall(source)}
        },
        "variables": {
            "_execution": {"id": context.run.id},
            "_runIndex": context.run_index,
            "_vars": variables,
            "_workflow": {"active": data.is_active, "id": workflow.id, "name": workflow.name},
        },
    }


def _shown(context: Context, item: Item, with_data: bool) -> JsonObject:
    if not item.binary:
        return {"json": item.json}
    files = {field: file.described() for field, file in item.binary.items()}
    if with_data:
        for file in files.values():
            file["data"] = base64.b64encode(context.run.payloads.read(file["payload"])).decode()
    return {"json": item.json, "binary": files}


def _answer(ask: Callable[..., Value], *arguments: Value) -> JsonObject:
    """An error is raised only if the code reads what it stands for."""
    try:
        return {"value": ask(*arguments)}
    except NodeError as error:
        return {"error": error.message}
