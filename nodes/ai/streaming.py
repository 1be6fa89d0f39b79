"""An agent's words, for a caller who is streamed to."""

from collections.abc import Callable, Sequence

import msgspec

from ...engine.workflow import Node
from ..builtin.web.listening import Response
from ..sdk.context import Context
from ..sdk.paths import get_field
from ..sdk.values import is_truthy
from .chat.messages import CUT_SHORT_NOTE
from .chat.settings import usual_mode
from .chat_input import CHAT_TRIGGER
from .conversation import Conversation
from .messages import Message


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


async def say_aloud(
    context: Context,
    index: int,
    conversation: Conversation,
    added: Sequence[Message],
    accept: Callable[[Message], bool],
    *,
    must_call_tool: bool,
) -> Message:
    """One turn. Its text goes out as the model writes it, and is then recorded as a reply."""
    step = context.host.step
    # A secret can be recognized only once it is whole, and by then a draft has given it away.
    may_quote_secret = context.host.secrets.found_in(
        msgspec.json.encode([conversation.tools, conversation.sent, added])
    )
    with step.draft(index) as draft:
        said = await conversation.say(
            added, accept, must_call_tool=must_call_tool, draft=None if may_quote_secret else draft
        )
        if text := said.text + (CUT_SHORT_NOTE if conversation.has_cut_text else ""):
            await step.reply(Response(text), item=index, is_partial=True)
    return said
