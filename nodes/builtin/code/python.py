"""Runs a Code node's Python in a process of its own."""

import base64
import io
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from ...expressions.lineage import Break, item_at
from ...expressions.run_data import RunData
from ...processes.child import inherited
from ...sandbox import limits
from ...sandbox.console import print_line
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.values import JsonObject, Value, is_object
from .process import run_process
from .returned import items_of
from .user_code import CodeOutcome

MAX_OUTPUT_BYTES = 256 << 20
"""For each of the returned JSON and what the code prints."""

_CHILD = Path(__file__).with_name("python_child.py")

_OTHER_NODE = re.compile(r"""\b_\(\s*(['"])(.+?)\1\s*\)""")
_READS_LINEAGE = re.compile(r"\.item(Matching)?\b")


async def run_python(context: Context, source: str, each_item: bool) -> Outputs:
    context.host.permissions.require("python")
    outcomes = await _outcomes(context, source, each_item)
    for index, outcome in enumerate(outcomes):
        if each_item and not outcome.error and outcome.value is not None:
            outcome.value = _as_item(outcome.value, index)
    return [items_of(context, outcomes, each_item)]


def _as_item(returned: Value, index: int) -> JsonObject:
    if not is_object(returned):
        raise NodeError("The code must return a dictionary, or None", item_index=index)
    files = {"binary": returned.pop("binary")} if "binary" in returned else {}
    return {"json": returned.get("json", returned), **files}


async def _outcomes(context: Context, source: str, each_item: bool) -> list[CodeOutcome]:
    ended = await run_process(
        [sys.executable, "-I", "-u", "-X", "utf8", str(_CHILD)],
        inherited("PATH"),
        stdin=[msgspec.json.encode(_job(context, source, each_item))],
        max_output_bytes=MAX_OUTPUT_BYTES,
        max_cpu_seconds=limits.code_seconds(),
    )
    for line in io.TextIOWrapper(io.BytesIO(ended.stderr), "utf-8", "replace"):
        if not print_line(context, line.removesuffix("\n")):
            break
    if ended.fault:
        raise NodeError(
            f"The Python code {ended.fault}",
            description="STEPFOLD_CODE_TIMEOUT and STEPFOLD_CODE_MEMORY_MB set its limits",
        )
    try:
        return msgspec.json.decode(ended.stdout, type=list[CodeOutcome])
    except msgspec.DecodeError as error:
        raise NodeError(f"The Python code's result cannot be read: {error}") from None


def _job(context: Context, source: str, each_item: bool) -> JsonObject:
    """What `python_child.py` reads. Files' bytes and other nodes' items go only if named."""
    data, workflow = RunData(context), context.run.workflow
    shown = partial(_shown, context, with_data="binary" in source)
    traced = range(len(context.items) if _READS_LINEAGE.search(source) else 0)

    def all_of(node: str) -> list[JsonObject]:
        _, batch = data.output(node, None, -1)
        return [shown(item) for item in context.run.payloads.items(batch)]

    def ancestor(node: str, index: int) -> JsonObject:
        end = data.ancestor(node, index)
        if isinstance(end, Break):
            raise end.error(node)
        return shown(item_at(context.run, end))

    return {
        "source": source,
        "eachItem": each_item,
        "goOn": context.node.continues_on_error,
        "records": context.node.parameters.get("language") == "python",
        "maxMemoryBytes": limits.memory_mb() << 20,
        "items": [
            shown(item) | {"pairedItem": {"item": index}}
            for index, item in enumerate(context.items)
        ],
        "nodes": {
            node: {
                "all": _answer(partial(all_of, node)),
                "matching": [_answer(partial(ancestor, node, index)) for index in traced],
            }
            for node in {name for _, name in _OTHER_NODE.findall(source)}
        },
        "variables": {
            "_execution": {"id": context.run.id},
            "_runIndex": context.run_index,
            "_vars": dict(context.host.variables()) if "_vars" in source else {},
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


def _answer(ask: Callable[[], Value]) -> JsonObject:
    """An error is raised only if the code reads what it stands for."""
    try:
        return {"value": ask()}
    except NodeError as error:
        return {"error": error.message}
