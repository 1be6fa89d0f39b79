"""The visitor's message, for the nodes of a run that a chat has started."""

from ..sdk.host import RunView
from ..sdk.items import Item
from ..sdk.paths import get_field
from ..sdk.values import is_nullish, to_text

CHAT_TRIGGER = "@n8n/n8n-nodes-langchain.chatTrigger"


def chat_input(run: RunView) -> Item | None:
    triggers = (node for node in run.workflow.nodes.values() if node.type == CHAT_TRIGGER)
    tasks = (task for node in triggers for task in run.tasks(node.name))
    return next((item for task in tasks for item in run.payloads.items(task.output(0))), None)


def files_alone(message: Item) -> list[str]:
    """The names of its files, if it has no text."""
    words = get_field(message.json, "chatInput")
    if not is_nullish(words) and to_text(words).strip():
        return []
    return [file.file_name or field for field, file in (message.binary or {}).items()]
