import os
from collections.abc import Iterable

from msgspec import Struct

from ....engine.workflow import Node, NodeName, Workflow
from ...expressions import Template
from ...expressions.answers import OWN_SETTINGS
from ...sdk.call_policy import CallPolicy, any_request
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import FILES, Need, NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value, to_text
from .process import SHELL, run_process
from .shell import write_command

FILE_READERS = tuple(
    f"n8n-nodes-base.{name}" for name in ("readWriteFile", "readBinaryFile", "readBinaryFiles")
)

MAX_OUTPUT_BYTES = 16 << 20
"""For each of standard output and standard error."""


class Settings(Fields, frozen=True):
    execute_once: bool = True


class Reply(Struct, frozen=True):
    stdout: str
    stderr: str
    fault: str | None


def _has_worked(reply: Reply) -> bool:
    return not reply.fault


def _stand_in(_command: str, data: Value) -> Reply:
    return Reply("" if data is None else to_text(data), "", None)


_POLICY = CallPolicy[str, Reply](identity=any_request, stand_in=_stand_in)


class ExecuteCommand(NodeType):
    """Runs a shell command, once or for each item, if the operator allows it. Each command is a
    recorded call.

    What an expression gives stays text: the shell does not act on a `;` or `$(...)` in it. Only
    an expression that stands where a command begins is read as a command.
    """

    title = "Execute Command"
    versions = (1,)
    required_fields = ("command",)
    reads_state = (FILES,)  # it may change them too, but commands are to run side by side

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._settings = Parameters(Settings, node.parameters)
        command = to_text(node.parameters.get("command", ""))
        self._parts = Template(command[1:]).parts if command.startswith("=") else [command]
        escaped = [code.replace("}}", "\\}}", 1) for code in self._parts[1::2]]
        self._values = Parameters(list[str], ["= {{" + code + "}}" for code in escaped])
        """What each expression in the command gives, after one space that makes it text."""

    def needs(self) -> Iterable[Need]:
        return [Need("permission", "commands"), *super().needs()]

    def nodes_read(self, workflow: Workflow) -> Iterable[NodeName]:
        """Naming the nodes that read files keeps them in order with what the command writes."""
        return [name for name, node in workflow.nodes.items() if node.type in FILE_READERS]

    async def run(self, context: Context) -> Outputs:
        context.host.permissions.require("commands")
        if (await self._settings.for_item(context)).execute_once:
            del context.items[1:]

        async def handle(index: int, _: Item, values: list[str]) -> list[Item]:
            parts = list(self._parts)
            parts[1::2] = [text[1:] for text in values]
            reply = await context.host.call(
                index, "command", write_command(parts), _send, Reply, _has_worked, policy=_POLICY
            )
            if reply.fault:
                said = f": {reply.stderr[-2000:]}" if reply.stderr else ""
                raise NodeError(f"The command {reply.fault}{said}")
            return [Item({"exitCode": 0, "stderr": reply.stderr, "stdout": reply.stdout}, index)]

        return [await each_item(context, self._values, handle)]


async def _send(command: str, _: str) -> Reply:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(OWN_SETTINGS)
    }
    ended = await run_process(
        [SHELL, "-c", command], environment, max_output_bytes=MAX_OUTPUT_BYTES
    )
    stdout, stderr = (
        data.decode(errors="replace").strip() for data in (ended.stdout, ended.stderr)
    )
    return Reply(stdout, stderr, ended.fault)
