"""Each of these gives one item for the one that it is given, so a join never lacks an input."""

from collections.abc import Iterable, Sequence

from ....engine.data import Input, Task
from ....engine.workflow import Node, NodeName, Ports, Workflow
from ...sdk.context import Context
from ...sdk.errors import NodeError, UnsupportedError
from ...sdk.items import Item, Link, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters, Verbatim
from ...sdk.typed_times import without_zones
from ...sdk.values import Value, is_array, is_object


class _Join(Fields, frozen=True):
    inputs: int = 2


class _Signal(Fields, frozen=True):
    signal: Verbatim = ""
    timeout_ms: int | None = None
    schemas: Verbatim = None


class _FromItems(Fields, frozen=True):
    node: Verbatim = ""


class ForEach(NodeType):
    """Hands the elements of a list to its first output, one in each round.

    Connect the end of the body to its input. After the last round, the second output gives the
    list of what came back, and the node is ready for another list.
    """

    title = "For Each"
    versions = (1,)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)

    async def run(self, context: Context) -> Outputs:
        first: int = context.run.memory(self.node.name).get("firstRun", context.run_index)
        tasks, position = context.run.tasks(self.node.name), context.run_index - first
        fed = tasks[first].inputs[0] if position else context.fed[0]
        if not is_array(elements := one_value(context, fed)):
            raise NodeError("The value to loop over is not a list")

        origin = [Link(0, source=fed.source)]
        if position < len(elements):
            if not position:
                context.memory, context.has_items_left = {"firstRun": first}, True
            return [[Item(elements[position], origin)], []]
        context.memory = {}
        returns = [*(task.inputs[0] for task in tasks[first:]), context.fed[0]][1:]
        return [[], [Item([one_value(context, each) for each in returns], origin)]]


class Join(NodeType):
    """Gives the list of its inputs' values. The parameter `inputs` says how many there are."""

    title = "Join"
    versions = (1,)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        given = node.parameters.get("inputs")
        count = given if isinstance(given, int) else _Join().inputs
        return Ports(inputs=count, required=count)

    async def run(self, context: Context) -> Outputs:
        links = [Link(0, index) for index in range(len(context.fed))]
        return [[Item([one_value(context, fed) for fed in context.fed], links)]]


class Signal(NodeType):
    """Waits for the signal with the name `signal`, and gives `[value, the signal's data]`.

    After `timeoutMs`, if that is set, the data is null.
    """

    title = "Wait for Signal"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._timeout_ms = Parameters(_Signal, node.parameters).fixed().timeout_ms

    async def run(self, context: Context) -> Outputs:
        host, value = context.host, one_value(context, context.fed[0])
        until = None if self._timeout_ms is None else host.now() + self._timeout_ms
        woken = await host.step.wait_for_callback(until, None)
        return [[Item([value, data_in(woken.items or ())])]]


class Caught(NodeType):
    """After a node's error output, gives `[the value that the node was given, its error]`."""

    title = "Caught Error"
    versions = (1,)

    async def run(self, context: Context) -> Outputs:
        failed = one_value(context, context.fed[0])
        return [[Item([one_value(context, _feeder(context).inputs[0]), failed["error"]])]]


class ToItems(NodeType):
    """Gives an item for each object of a list, or one for an object.

    Its second output is for a From Items node, placed lower than the nodes after the first.
    """

    title = "To Items"
    versions = (1,)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)

    async def run(self, context: Context) -> Outputs:
        value = one_value(context, context.fed[0])
        objects = without_zones(value if is_array(value) else [value])
        if not all(map(is_object, objects)):
            raise NodeError("A node takes an object or a list of objects, and no other value")
        return [[Item(each, 0) for each in objects], [Item({}, 0)]]


class FromItems(NodeType):
    """Gives the list of the items that `node` has given since the To Items before this node.

    That node is not connected to this one, since no items would then end the branch.
    """

    title = "From Items"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._last = Parameters(_FromItems, node.parameters).fixed().node
        if not (self._last and isinstance(self._last, str)):
            raise UnsupportedError("it names no node")

    def nodes_read(self, workflow: Workflow) -> Iterable[NodeName]:
        return [self._last]

    async def run(self, context: Context) -> Outputs:
        run, since = context.run, _feeder(context).step
        tasks = [task for task in run.tasks(self._last)[-1:] if task.step > since]
        items = (item for task in tasks for item in run.payloads.items(task.output(0)))
        return [[Item([item.json for item in items])]]


def data_in(signal: Sequence[Item]) -> Value:
    sent = [item.json for item in signal]
    return sent[0] if len(sent) == 1 else sent or None


def one_value(context: Context, fed: Input) -> Value:
    """Shared with other readers: never change it."""
    if fed.items.count != 1:
        raise NodeError(f"This node takes one item, and was given {fed.items.count:,}")
    return context.run.payloads.items(fed.items)[0].json


def _feeder(context: Context) -> Task:
    if (source := context.source()) is None:
        raise NodeError("A run cannot start at this node")
    return context.run.tasks(source.node)[source.run_index]
