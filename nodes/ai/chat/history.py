"""What a visitor is shown of a session that began earlier.

A memory holds what passed between an agent and its model: the workflow's prompt, with whatever was
looked up for it, and what tools gave. None of that is for the visitor. So an agent notes the
visitor's own side with each exchange, and a chat shows only that.

Nor is an agent's answer always the visitor's: later nodes may redact or replace it. In such a
workflow, the answer is read from the log of the run that gave it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from ....engine.data import Input, Source, Task
from ....engine.workflow import Node, NodeName, Workflow
from ...builtin.web.webhook import RESPOND, nodes_after
from ...sdk.context import Context
from ...sdk.host import RunView
from ...sdk.paths import get_field
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, is_truthy
from ..attached import any_attached
from ..chat_input import CHAT_TRIGGER, chat_input, files_alone
from ..memory import Memory
from ..messages import Message, Shown
from ..prompts import prompt_parameter
from .messages import text_in
from .said import Said, is_chat_node

_AGENT = "@n8n/n8n-nodes-langchain.agent"


def shown_of(context: Context, index: int, output: JsonObject) -> Shown:
    """The visitor's side of what an agent has just made of its item. It may be empty."""
    run, message = context.run, chat_input(context.run)
    if message is None or index > 0 or context.host.step.asker is not None:
        return Shown()
    words = get_field(message.json, "chatInput")
    words = "\n".join(f"📎 {name}" for name in files_alone(message)) or words
    answer = text_in(output) if _has_last_word(run.workflow, context.node) else ""
    return Shown(run.id, words if isinstance(words, str) else "", answer)


def _has_last_word(workflow: Workflow, agent: Node) -> bool:
    """Whether every other node of the chat comes before it, and none of them replies."""
    triggers = (node.name for node in workflow.nodes.values() if node.type == CHAT_TRIGGER)
    others = (node for name in triggers for node in nodes_after(workflow, name) if node != agent)
    before = workflow.ancestors(agent.name)
    if workflow.children(agent.name) or any(map(is_chat_node, workflow.nodes.values())):
        return False
    return all(node.name in before and node.type != RESPOND for node in others)


async def history(context: Context, said_in: Callable[[str], list[Said]]) -> list[JsonObject]:
    """In the form that n8n's chat widget reads. `said_in` reads the run that has a given id."""
    if (memory := any_attached(context, "ai_memory", Memory)) is None:
        return []
    session = await memory.behaviour.session(_after(context, memory.context), 0)
    remembered = await session.recall(whole=True)
    by_run = {
        each.run or position: each
        for position, each in enumerate(_sides(context.run.workflow, remembered))
    }

    def conversation() -> Iterator[Said]:
        for each in by_run.values():
            yield Said(visitor=each.words)
            yield from said_in(each.run) if each.run and not each.answer else [Said(each.answer)]

    return [
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain_core", "messages", kind],
            "kwargs": {"content": text},
        }
        for said in await in_thread(list, conversation())
        for kind, text in (("HumanMessage", said.visitor), ("AIMessage", said.output))
        if text
    ]


def _after(trigger: Context, memory: Context) -> Context:
    """As if the trigger had run, with the request as its item. A memory's key may name it."""
    name, (fed,) = trigger.node.name, trigger.fed
    after = Context(memory.host, memory.node, 0, [Input(fed.items, Source(name, 0, 0))], 0)
    task = Task(name, 0, 1, (fed,), (fed.items,), None, None, 0, 0)
    after.run = cast(RunView, _RunWithTask(memory.run, task))
    return after


class _RunWithTask:
    """A view of a run that never begins."""

    def __init__(self, run: RunView, task: Task) -> None:
        self._run = run
        self._task = task

    def tasks(self, node: NodeName) -> Sequence[Task]:
        return [self._task] if node == self._task.node else []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)


def _sides(workflow: Workflow, remembered: Sequence[Message]) -> Iterator[Shown]:
    """An exchange with no note, as n8n stores it, shows what the workflow proves to be safe."""
    agent, is_noted = _only_agent(workflow), False
    is_verbatim = agent is not None and _asks_verbatim(workflow, agent)
    is_answer = agent is not None and _has_last_word(workflow, agent)
    is_structured = agent is not None and bool(workflow.sub_nodes(agent.name, "ai_outputParser"))
    for each in remembered:
        if each.role == "user":
            is_noted = each.shown is not None
        if each.shown is not None:
            yield each.shown
        elif each.role == "user" and is_verbatim:
            yield Shown(words=each.text)
        elif (
            each.role == "assistant" and is_answer and not (is_noted or is_structured or each.calls)
        ):
            yield Shown(answer=each.text)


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
