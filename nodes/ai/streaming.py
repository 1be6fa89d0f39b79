"""Whether an agent's words go to a caller who is streamed to."""

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.paths import get_field
from ..sdk.values import is_truthy
from .chat.settings import usual_mode
from .chat_input import CHAT_TRIGGER


def has_listener(context: Context) -> bool:
    """Whether the agent speaks to a caller. One that is a tool speaks only to another agent."""
    run = context.run
    if context.node.version < 2.1 or context.host.step.asker is not None:
        return False
    return any(_streams(node) and run.tasks(name) for name, node in run.workflow.nodes.items())


def _streams(node: Node) -> bool:
    if node.type != CHAT_TRIGGER:
        return node.parameters.get("responseMode") == "streaming"
    mode = get_field(node.parameters, "options.responseMode")
    usual = usual_mode(node.parameters.get("availableInChat") is True)
    return (mode if is_truthy(mode) else usual) == "streaming"
