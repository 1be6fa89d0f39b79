"""The action node of a model's vendor, such as OpenAI's, whose model may call attached tools.

A tool's step may wait for days, and no host is held meanwhile. The node's job ends where it
calls a tool. After the step it runs again from its start, and is given the replies and the
results that it has had so far. So that this costs little, it is run for one item at a time.
"""

from msgspec import structs

from ...engine.workflow import Node, Ports
from ..ai.messages import ToolCall
from ..ai.tools.toolbox import Toolbox
from ..sdk.context import Context
from ..sdk.errors import NodeError, UnsupportedError
from ..sdk.items import Item
from .action import Action
from .job import HostJob
from .look_ups import KIND
from .marshalling import ActionResult, HostOutputs
from .one_item import OneItem


class _Pass(HostOutputs, frozen=True):
    """What came of running the node once: its items, or else the call at which it stopped."""

    called: ToolCall | None = None


class Vendor(Action):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        chosen = self._choices.values
        if (chosen.get("resource"), chosen.get("operation")) == ("assistant", "message"):
            raise UnsupportedError("Message an Assistant is not supported: it needs LangChain")

    @classmethod
    def ports(cls, node: Node) -> Ports:
        """Whatever other inputs its parameters give it are for tools."""
        return Ports()

    async def _execute(self, context: Context) -> ActionResult:
        if not context.run.workflow.sub_nodes(self.node.name, "ai_tool"):
            return await super()._execute(context)
        items: list[Item] = []
        for index in range(len(context.items)):
            try:
                made = await self._with_tools(OneItem(context, index))
            except NodeError as error:
                raise NodeError.of(structs.replace(error.failure, item_index=index)) from None
            items += [structs.replace(item, paired=index) for item in made]
        return ActionResult([items])

    async def _with_tools(self, context: OneItem) -> list[Item]:
        toolbox = await Toolbox.of(context.whole, context.index)
        kinds = self._choices.credential_types
        results: list[str] = []
        given = {"tools": toolbox.definitions, "results": results}
        while True:
            context.host.history.rewind(context.index, KIND)
            job = HostJob(context, kinds)
            made = await job.run("execute", _Pass, given) or _Pass()
            if made.called is None:
                return [
                    item for output in made.items(context.run.payloads) or () for item in output
                ]
            (result,) = await toolbox.call([made.called])
            results.append(result.text)
