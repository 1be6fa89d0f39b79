from collections.abc import Sequence

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.items import Item, Outputs
from ..sdk.parameters import Parameters
from .agent_loop import AgentLoop, AgentSettings
from .messages import ToolCall
from .prompts import Paced, prompt_of
from .tools.from_ai import arguments_schema
from .tools.tool import SingleTool


class Agent(Paced[AgentSettings]):
    """Answers each item with a chat model, which may call the tools that are attached.

    Each turn of the model is a recorded call, and each call of a tool is a step of its own.
    Version 1's ReAct, Plan and Execute and SQL agents are hosted.
    """

    title = "AI Agent"
    versions = (1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 3, 3.1)
    shape = AgentSettings

    def __init__(self, node: Node) -> None:
        raw = node.parameters | {"text": prompt_of(node, "text")}
        if node.version < 1.3:
            raw["hasOutputParser"] = True
        super().__init__(node, raw)

    async def run(self, context: Context) -> Outputs:
        async def answer(index: int, item: Item, settings: AgentSettings) -> list[Item]:
            return [Item(await AgentLoop(context, index, settings).answer(item), index)]

        # A run takes one step at a time, so the items, which need steps, take turns.
        return [await self.each_item(context, answer, concurrency=1)]


class AgentTool(SingleTool):
    """An agent that another agent can call, with a model, a memory and tools of its own."""

    title = "AI Agent Tool"
    versions = (2.2, 3)

    def __init__(self, node: Node) -> None:
        usual = "An agent that has tools of its own"
        super().__init__(node, node.parameters.get("toolDescription") or usual)
        self._schema = arguments_schema(node.parameters)
        self._settings = Parameters(AgentSettings, node.parameters)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        loop = AgentLoop(context, 0, await self._settings.for_item(context))
        return [Item(await loop.answer(context.items[0]))]
