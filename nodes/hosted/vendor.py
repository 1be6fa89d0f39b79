"""The action node of a model's vendor, such as OpenAI's, whose model may call attached tools.

A tool's step may wait for days, and no host is held meanwhile. The node's job ends where it
calls a tool. After the step it runs again from its start, and is given the replies and the
results that it has had so far. So that this costs little, it is run for one item at a time.
"""

from typing import Any, cast

from msgspec import structs

from ...engine.workflow import Node, Ports
from ..ai.messages import ToolCall
from ..ai.tools.toolbox import Toolbox
from ..context import Context
from ..errors import NodeError, UnsupportedError
from ..expressions import Template, evaluate
from ..host import Host
from ..items import Item
from ..values import JsonObject
from .action import Action, Done
from .crossing import Evaluation, Made, cell


class _Pass(Made, frozen=True):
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

    async def _execute(self, context: Context) -> Done:
        if not context.run.workflow.sub_nodes(self.node.name, "ai_tool"):
            return await super()._execute(context)
        items: list[Item] = []
        for index in range(len(context.items)):
            try:
                made = await self._with_tools(_OneItem(context, index))
            except NodeError as error:
                raise NodeError.of(structs.replace(error.failure, item_index=index)) from None
            items += [structs.replace(item, paired=index) for item in made]
        return Done([items])

    async def _with_tools(self, context: "_OneItem") -> list[Item]:
        from .job import Job

        toolbox = await Toolbox.of(context.whole, context.index)
        kinds = self._choices.credential_types
        results: list[str] = []
        given = {"tools": toolbox.definitions, "results": results}
        while True:
            context.calls.rewind()
            job = Job(context, kinds, more={"evaluate": (Evaluation, context.evaluate)})
            made = await job.run("execute", _Pass, given) or _Pass()
            if made.called is None:
                return [
                    item for output in made.items(context.run.payloads) or () for item in output
                ]
            (result,) = await toolbox.call([made.called])
            results.append(result.text)


class _RepeatableCalls:
    """A host whose calls are those of one item, and can be made again without being sent again."""

    def __init__(self, host: Host, index: int) -> None:
        self._host = host
        self._index = index
        self._outcomes: list[object] = []
        self._made = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._host, name)

    @property
    def seed(self) -> str:
        """Each item is the first of its job, and must not draw what the others do."""
        return f"{self._host.seed}{self._index:x}"

    def rewind(self) -> None:
        self._made = 0

    async def call(self, _item: int, *given: Any, **named: Any) -> object:
        if self._made == len(self._outcomes):
            try:
                self._outcomes.append(await self._host.call(self._index, *given, **named))
            except NodeError as error:
                self._outcomes.append(error)
        outcome = self._outcomes[self._made]
        self._made += 1
        if isinstance(outcome, NodeError):
            raise outcome
        return outcome


class _OneItem(Context):
    """The node's context, as if that item were its only one."""

    def __init__(self, whole: Context, index: int) -> None:
        self.whole = whole
        self.index = index
        self.calls = _RepeatableCalls(whole.host, index)
        self._values: dict[str, JsonObject] = {}
        host = cast(Host, self.calls)
        super().__init__(host, whole.node, whole.run_index, whole.fed, whole.main_input)

    def input(self, index: int) -> list[Item]:
        return self.whole.input(index)[self.index : self.index + 1]

    async def evaluate(self, asked: Evaluation) -> list[JsonObject]:
        """Once for all passes, or `$now` would change the prompt from turn to turn."""
        if asked.source not in self._values:
            ((value,),) = await evaluate(self.whole, [Template(asked.source)], [self.index])
            self._values[asked.source] = cell(value)
        return [self._values[asked.source] for _ in asked.indexes]
