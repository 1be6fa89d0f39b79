"""Where a node finds the workflow to call."""

from collections.abc import Iterable
from typing import Literal

from ...http.calls import Caller
from ...http.messages import Request
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import json_from
from ...sdk.node_type import Need
from ...sdk.parameters import is_expression
from ...sdk.step_host import Callee
from ...sdk.values import Value, is_nullish, is_object, to_json, to_text
from ..files import contents, disk

Source = Literal["database", "parameter", "localFile", "url"]

PARAMETERS: dict[Source, str] = {
    "database": "workflowId",
    "parameter": "workflowJson",
    "localFile": "workflowPath",
    "url": "workflowUrl",
}


def needs_of(source: Source, unevaluated: Value) -> Iterable[Need]:
    named = to_text(unevaluated).strip() if source == "database" and unevaluated else ""
    if named and not is_expression(named):
        return [Need("workflow", named)]
    return disk.NEEDS if source == "localFile" else ()


async def find_callee(context: Context, index: int, source: Source, given: Value) -> Callee:
    """`given` is the source's parameter. Reading a file or a URL is a recorded call."""
    if source == "parameter" and is_object(given):
        return Callee(document=to_json(given))
    text = "" if is_nullish(given) else to_text(given).strip()
    if not text:
        raise NodeError(f"No sub-workflow is chosen: the parameter {PARAMETERS[source]} is empty")
    match source:
        case "database":
            return Callee(id=text)
        case "parameter":
            return _written_in(text.encode(), "The parameter workflowJson")
        case "localFile":
            [file] = await disk.read_files(context, index, disk.Read(text, is_pattern=False))
            return _written_in(await contents.read(context, file), text)
        case "url":
            request = Request("GET", text, headers={"accept": "application/json"})
            return await Caller(context).fetch(
                index, request, lambda response: _written_in(response.data, "The reply")
            )


def _written_in(data: bytes, subject: str) -> Callee:
    if not is_object(document := json_from(data, subject)):
        raise NodeError(f"{subject} is not a workflow: it is not a JSON object")
    return Callee(document=document)
