"""Human review: a node that asks a person before a tool runs.

Its type is that of any node that can send and wait, with `HitlTool` added. It is attached to an
agent as a tool, and the tools that it guards are attached to it. A reviewed call takes two steps,
and the `Toolbox` asks for both: this node's, which ends with the reviewer's answer, and then the
tool's own, if that answer is an approval. So each has happened once when the log says so.
"""

from collections.abc import Sequence

from msgspec import structs

from ....engine.workflow import Node, NodeName
from ...catalog import REVIEW_SUFFIX, class_for
from ...sdk.context import Context
from ...sdk.errors import UnsupportedError
from ...sdk.items import Item
from ...sdk.values import JsonObject, is_object, to_text
from ..messages import ToolCall, ToolDefinition
from ..schemas import object_schema, within
from .from_ai import arguments_schema
from .quoting import Message
from .tool import CALL_FIELD
from .verdicts import UNANSWERED
from .wrapper import Wrapper

FOR_TOOL, FOR_REVIEW = "toolParameters", "hitlParameters"
"""The two parts of a reviewed call's arguments, by the names that n8n gives the model."""

USUAL_MESSAGE = (
    "=May the agent call {{ $tool.name }} with these arguments?\n\n{{ $tool.parameters }}"
)


class Review(Wrapper):
    """Sends a message about a tool's call, and waits until a person approves or declines it."""

    title = "Human Review"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._wrap(_asking_for_approval(node))
        if not (self.listener and self.listener.callback_routes):
            raise UnsupportedError(f"{self._plain.type} cannot send a message and wait")
        self.listener.has_own_address = True
        self._message = Message(to_text(self._plain.parameters["message"]), self._plain.type)
        self.schema = arguments_schema(node.parameters, without=("tool", FOR_TOOL))
        """Of what its own `$fromAI` ask of the model, such as a reason to show the reviewer."""

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        """It has none of its own. The toolbox offers those of the tools behind it."""
        return ()

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        message = await self._message.text(context, is_unescaped=self.is_hosted)
        # After a space, which is not shown, no text is taken for an expression.
        message = f" {message}" if message.startswith("=") else message
        items = await self._run_wrapped(context, {"message": message})
        # A wait that runs out passes on the agent's item, whose fields must not read as an answer.
        answers = [each for each in items if not (is_object(each.json) and CALL_FIELD in each.json)]
        return answers or [Item(dict(UNANSWERED))]


def _asking_for_approval(node: Node) -> Node:
    """The ordinary node, with the parameters that n8n's editor hides in a review."""
    plain = structs.replace(node, type=node.type.removesuffix(REVIEW_SUFFIX))
    fixed: JsonObject = {"operation": "sendAndWait", "responseType": "approval"}
    if class_for(plain).is_hosted:
        from ...hosted.waiting import resource_that_waits

        fixed |= resource_that_waits(plain)
    return structs.replace(plain, parameters={"message": USUAL_MESSAGE} | node.parameters | fixed)


def reviewed_schema(tool: JsonObject, reviews: Sequence[Review]) -> JsonObject:
    """What the model is offered in place of the tool's own schema."""
    schemas = [each.schema for each in reviews]
    properties = {name: inner for each in schemas for name, inner in each["properties"].items()}
    required = [*dict.fromkeys(name for each in schemas for name in each.get("required", ()))]
    parts = {
        FOR_TOOL: {"type": "object", "description": "The tool's arguments"}
        | within(tool, FOR_TOOL),
        FOR_REVIEW: {"description": "For the person who reviews the call"}
        | object_schema(properties, required),
    }
    return object_schema(parts, [*parts] if required else [FOR_TOOL])


def question_about(call: ToolCall, node: NodeName, for_review: JsonObject) -> ToolCall:
    """The call of the review node. `$tool` reads the name and the arguments from it.

    The journal knows an approval by its question. That names the tool's node, so under another
    version of the workflow the approval does not pass to another node with the same tool name.
    """
    shown = {"tool": call.name, FOR_TOOL: call.arguments, "toolCallId": call.id, "toolNode": node}
    return ToolCall(call.id, call.name, for_review | shown)
