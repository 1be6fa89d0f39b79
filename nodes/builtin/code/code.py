from collections.abc import Iterable
from functools import partial
from typing import Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Parameters, Verbatim
from ...sdk.values import Value, to_text
from .returned import items_of
from .user_code import needs_of_source, run_source


class Settings(Fields, frozen=True):
    mode: Literal["runOnceForAllItems", "runOnceForEachItem"] = "runOnceForAllItems"
    language: Literal["javaScript", "python", "pythonNative"] = "javaScript"
    js_code: Verbatim = ""
    python_code: Verbatim = ""


class Code(NodeType):
    """Runs JavaScript or Python, once for all items or once for each.

    JavaScript has the `$` variables of expressions, `await`, timers, `console`, static data and
    `this.helpers`, whose requests are recorded calls. Python runs only if the operator allows it.
    """

    title = "Code"
    versions = (1, 2)
    needs_items = False

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        settings = Parameters(Settings, node.parameters).fixed()
        self._each_item = settings.mode == "runOnceForEachItem"
        self._python = node.version >= 2 and settings.language != "javaScript"
        self._source = source_from(settings.python_code if self._python else settings.js_code)

    def needs(self) -> Iterable[Need]:
        return [Need("permission", "python")] if self._python else needs_of_source(self._source)

    async def run(self, context: Context) -> Outputs:
        if self._python:
            from .python import run_python

            return await run_python(context, self._source, self._each_item)
        if not self._source:
            raise NodeError("The node has no code")
        style = "eachItem" if self._each_item else "allItems"
        conclude = partial(items_of, context, each_item=self._each_item)
        return [await run_source(context, self._source, style, conclude)]


class AiTransform(Code):
    """Runs the JavaScript that n8n's editor generated and stored, as Code does for all items."""

    title = "AI Transform"
    versions = (1,)


def source_from(parameter: Value) -> str:
    """Code is never an expression, though a file may mark it as one."""
    return to_text(parameter).removeprefix("=")
