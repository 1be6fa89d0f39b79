"""What a visitor is shown of a session that began earlier."""

from ...context import Context
from ...values import JsonObject
from ..attached import any_attached
from ..memory import Memory

_CLASSES = {"user": "HumanMessage", "assistant": "AIMessage"}


async def history(context: Context) -> list[JsonObject]:
    """In the form that n8n's chat widget reads. What passed between model and tools is left out."""
    if (memory := any_attached(context, "ai_memory", Memory)) is None:
        return []
    session = await memory.behaviour.session(memory.context, 0)
    return [
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain_core", "messages", _CLASSES[each.role]],
            "kwargs": {"content": each.text},
        }
        for each in await session.recall(whole=True)
        if each.role in _CLASSES and not each.calls
    ]
