"""The tools that are attached to a node, and calling them as steps.

toolbox = await Toolbox.of(context, index)
results = await toolbox.call([ToolCall("1", toolbox.definitions[0].name, {"city": "Oslo"})])
"""

from collections.abc import Sequence

import msgspec
from msgspec import Struct, structs

from ....engine.data import Task
from ....engine.workflow import NodeName
from ...sdk.context import Context
from ...sdk.errors import Failure, NodeError
from ...sdk.items import Item, Link
from ...sdk.values import JsonObject, Value, is_object, stringify
from ..attached import all_attached
from ..messages import MODEL_CALL, Prompt, ToolCall, ToolDefinition
from ..schemas import faults_of, trimmed
from .arguments import converted
from .review import FOR_REVIEW, FOR_TOOL, Review, question_about, reviewed_schema
from .tool import CALL_FIELD, Tool
from .verdicts import verdict_of

_MISFIT = "The arguments do not fit the tool's schema: "


class ToolResult(Struct, frozen=True):
    values: list[Value] = []
    """The `json` of each of the tool's items."""
    error: str | None = None

    @property
    def text(self) -> str:
        """The error, a tool's one `response`, or else its items as JSON."""
        if self.error is not None:
            return f"Error: {self.error}"
        value: Value = self.values
        if len(self.values) == 1 and is_object(only := self.values[0]) and [*only] == ["response"]:
            value = only["response"]
        return value if isinstance(value, str) else stringify(value)


class _Offer(Struct, frozen=True):
    node: NodeName
    definition: ToolDefinition
    """The tool's own."""
    reviews: tuple[Review, ...]
    """Those that must approve each call, beginning with the one nearest to the agent."""

    @property
    def shown(self) -> ToolDefinition:
        """What the model is offered."""
        if not self.reviews:
            return self.definition
        schema = reviewed_schema(self.definition.schema, self.reviews)
        return structs.replace(self.definition, schema=schema)


class _Ready(Struct, frozen=True):
    """A call whose arguments fit."""

    offer: _Offer
    call: ToolCall
    for_review: JsonObject = {}


class Toolbox:
    def __init__(self, context: Context, index: int) -> None:
        self._context = context
        self._index = index
        self._offered: dict[str, _Offer] = {}
        """By name in lower case, which small models do not always keep."""

    @classmethod
    async def of(cls, context: Context, index: int) -> "Toolbox":
        """For one item of the node."""
        toolbox = cls(context, index)
        await toolbox._gather(context, ())
        return toolbox

    async def _gather(self, root: Context, reviews: tuple[Review, ...]) -> None:
        for tool in all_attached(root, "ai_tool", Tool):
            name, behaviour = tool.context.node.name, tool.behaviour
            for definition in await behaviour.definitions(tool.context, self._index):
                self._offer(_Offer(name, definition, reviews))
            if isinstance(behaviour, Review):
                if any(each.node.name == name for each in reviews):
                    raise NodeError(f"{name!r} is attached to itself")
                await self._gather(tool.context, (*reviews, behaviour))

    def _offer(self, offer: _Offer) -> None:
        name = offer.definition.name
        if taken := self._offered.get(name.lower()):
            raise NodeError(
                f"{taken.node!r} and {offer.node!r} both offer a tool named {name!r}. Rename one"
            )
        self._offered[name.lower()] = offer

    @property
    def definitions(self) -> list[ToolDefinition]:
        return [offer.shown for offer in self._offered.values()]

    async def call(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """One after another. A call of an unknown tool, or with wrong arguments, takes no step."""
        results: list[ToolResult] = []
        cleared: list[_Ready | ToolResult] = []
        for each in [self._prepare(call) for call in calls]:
            if isinstance(each, _Ready) and each.offer.reviews:
                # The calls before it do not wait for its reviewer.
                results += await self._run(cleared)
                cleared = [await self._reviewed(each)]
            else:
                cleared.append(each)
        return results + await self._run(cleared)

    async def _run(self, prepared: Sequence[_Ready | ToolResult]) -> list[ToolResult]:
        ready = [each for each in prepared if isinstance(each, _Ready)]
        results = iter(await self._ask([(each.offer.node, each.call) for each in ready]))
        return [next(results) if isinstance(each, _Ready) else each for each in prepared]

    async def _reviewed(self, ready: _Ready) -> _Ready | ToolResult:
        """The call once it has been approved, or else what the model is told instead."""
        name = ready.offer.definition.name
        call = structs.replace(ready.call, name=name)
        question = question_about(call, ready.offer.node, ready.for_review)
        for review in ready.offer.reviews:
            (answer,) = await self._ask([(review.node.name, question)])
            if answer.error is not None:
                return ToolResult(error=f"{name} did not run. Its review failed: {answer.error}")
            if words := verdict_of(answer.values).denial(name):
                return ToolResult([{"output": words}])
        return ready

    async def _ask(self, calls: Sequence[tuple[NodeName, ToolCall]]) -> list[ToolResult]:
        questions = [(node, self._index, [self._item_for(call)]) for node, call in calls]
        return [self._result(task) for task in await self._context.host.step.ask(questions)]

    def _prepare(self, call: ToolCall) -> _Ready | ToolResult:
        if (offer := self._offered.get(call.name.lower())) is None:
            known = ", ".join(each.name for each in self.definitions) or "none"
            return ToolResult(error=f"There is no tool named {call.name!r}. The tools are: {known}")
        if not is_object(call.arguments):
            return ToolResult(error="The arguments are not a JSON object")
        schema = offer.shown.schema
        arguments = trimmed(call.arguments, schema)
        if (faults := faults_of(arguments, schema)) and not self._was_refused(call, faults):
            arguments = trimmed(converted(call.arguments, schema), schema)
            faults = faults_of(arguments, schema)
        if faults:
            return ToolResult(error=_MISFIT + faults)
        name = offer.definition.own_name or offer.definition.name
        if not offer.reviews:
            return _Ready(offer, ToolCall(call.id, name, arguments))
        own = ToolCall(call.id, name, arguments[FOR_TOOL])
        return _Ready(offer, own, arguments.get(FOR_REVIEW, {}))

    def _was_refused(self, call: ToolCall, faults: str) -> bool:
        """Whether the log says that the model was told of these faults, as it was by releases that
        converted nothing. The model has gone on from there, so the call must not be made now."""
        told, payloads = _MISFIT + faults, self._context.run.payloads
        turns = (
            msgspec.json.decode(payloads.read(each.started.request), type=Prompt)
            for each in self._context.host.history.calls.values()
            if each.started.kind == MODEL_CALL and each.started.item == self._index
        )
        texts = (ToolResult(error=told).text, stringify([{"error": told}]))
        said = (message for turn in turns if turn.after for message in turn.messages)
        return any(each.answers == call.id and each.text in texts for each in said)

    def _item_for(self, call: ToolCall) -> Item:
        """The asker's own item with the call in it. No argument replaces one of its fields."""
        context, index = self._context, self._index
        given = context.run.payloads.items(context.fed[0].items) if context.fed else ()
        item = given[index] if index < len(given) else Item({})
        fields: JsonObject = item.json if is_object(item.json) else {}
        source = context.source()
        return Item(
            call.arguments | fields | {CALL_FIELD: msgspec.to_builtins(call)},
            [Link(index, source=source)] if source else item.paired,
            item.binary,
        )

    def _result(self, task: Task | None) -> ToolResult:
        payloads = self._context.run.payloads
        if task is None:
            return ToolResult()
        if task.error:
            failure = msgspec.json.decode(payloads.read(task.error), type=Failure)
            words = ": ".join(filter(None, (failure.message, failure.description)))
            # A service may echo its secret, which the model's vendor must not get. Reading the
            # error has made its secrets known, so the words are the same after a crash.
            return ToolResult(error=payloads.secrets.mask(words))
        return ToolResult([item.json for item in payloads.items(task.output(0))])
