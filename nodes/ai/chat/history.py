"""What a visitor is shown of a session that began earlier.

A memory holds what passed between an agent and its model: the workflow's prompt, with whatever was
looked up for it, and what tools gave. None of that is for the visitor. So an agent notes the
visitor's own side with each exchange, and a chat shows only that.
"""

from collections.abc import Iterator, Sequence

from ....engine.workflow import Node, Workflow
from ...context import Context
from ...fields import get_field
from ...host import Run
from ...values import JsonObject, is_truthy, stringify
from ...web.webhook import RESPOND, nodes_after
from ..attached import any_attached
from ..memory import CHAT_TRIGGER, Memory
from ..messages import Message, Shown
from ..prompts import prompt_parameter
from .messages import answer_in

_AGENT = "@n8n/n8n-nodes-langchain.agent"


def shown_of(context: Context, index: int, output: JsonObject) -> Shown:
    """The visitor's side of what an agent has just made of its item. It may be empty."""
    run = context.run
    triggers = (node for node in run.workflow.nodes.values() if node.type == CHAT_TRIGGER)
    task = next((task for node in triggers for task in run.tasks(node.name)), None)
    is_tool = context.host.asker is not None
    if task is None or index > 0 or is_tool or _has_answered(run, context.node):
        return Shown()
    words = get_field(run.payloads.items(task.output(0))[0].json, "chatInput")
    if not isinstance(answer := answer_in(output), str):
        # If nodes follow, they choose which part of a structured answer the visitor gets.
        answer = "" if run.workflow.children(context.node.name) else stringify(answer)
    return Shown(task.output(0).payload or "", words if isinstance(words, str) else "", answer)


def _has_answered(run: Run, node: Node) -> bool:
    """Whether the visitor has had the run's last reply, so that the node works on for others."""
    replies = [each for each in run.workflow.nodes.values() if each.type == RESPOND]
    return any(run.tasks(each.name) for each in replies) and all(
        each.type != RESPOND for each in nodes_after(run.workflow, node.name)
    )


async def history(context: Context) -> list[JsonObject]:
    """In the form that n8n's chat widget reads."""
    if (memory := any_attached(context, "ai_memory", Memory)) is None:
        return []
    session = await memory.behaviour.session(memory.context, 0)
    remembered = await session.recall(whole=True)
    by_message = {each.message: each for each in _sides(context.run.workflow, remembered)}
    return [
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain_core", "messages", kind],
            "kwargs": {"content": text},
        }
        for each in by_message.values()
        for kind, text in (("HumanMessage", each.words), ("AIMessage", each.answer))
        if text
    ]


def _sides(workflow: Workflow, remembered: Sequence[Message]) -> Iterator[Shown]:
    """An exchange with no note, as n8n stores it, shows what the workflow proves to be safe."""
    agent, is_noted = _only_agent(workflow), False
    is_verbatim = agent is not None and _asks_verbatim(workflow, agent)
    for position, each in enumerate(remembered):
        if each.role == "user":
            is_noted = each.shown is not None
        if each.shown is not None:
            yield each.shown
        elif each.role == "user" and is_verbatim:
            yield Shown(str(position), words=each.text)
        elif each.role == "assistant" and agent and not (is_noted or each.calls):
            is_structured = bool(workflow.sub_nodes(agent.name, "ai_outputParser"))
            yield Shown(str(position), answer="" if is_structured else each.text)


def _only_agent(workflow: Workflow) -> Node | None:
    """The agent that has written the memory, if nothing else in the workflow can have."""
    writers = [
        node
        for node in workflow.nodes.values()
        if node.type != CHAT_TRIGGER and workflow.sub_nodes(node.name, "ai_memory")
    ]
    return writers[0] if len(writers) == 1 and writers[0].type == _AGENT else None


def _asks_verbatim(workflow: Workflow, agent: Node) -> bool:
    """Whether its prompt is the visitor's message, straight from the trigger."""
    prompt = agent.parameters.get("text") if agent.version < 1.3 else None
    prompt = prompt if is_truthy(prompt) else prompt_parameter(agent.parameters)
    is_first = all(
        workflow.nodes[each].type == CHAT_TRIGGER for each in workflow.parents(agent.name)
    )
    return is_first and str(prompt).replace(" ", "") == "={{$json.chatInput}}"
