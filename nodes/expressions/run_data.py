"""Finds the items that an expression or Code names: by input, by output or by lineage."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from ...engine.data import NO_ITEMS, Batch, Source
from ...engine.workflow import Node, NodeName, reachable
from ..item_parts import DecodedParts, Parts
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import Item
from ..sdk.threads import is_on_own_loop
from ..sdk.values import Value
from .lineage import Break, Lineage, Place
from .operators import DoubtError

MAX_LINEAGE_BYTES = 16 * 2**20
"""For each run, between its steps. While a node reads them, links take 4 bytes or more each."""

_lineages: WeakKeyDictionary[Payloads, Lineage] = WeakKeyDictionary()
"""Kept from step to step, or each round of a loop would walk back through all the others."""


class RunData:
    def __init__(self, context: Context, count: int | None = None) -> None:
        """With a count, only so many of the input items are seen."""
        self.context = context
        self._run = context.run
        fed = context.fed[context.main_input] if context.main_input < len(context.fed) else None
        self._source = fed.source if fed else None
        self.batch = fed.items if fed else NO_ITEMS
        self.count = self.batch.count if count is None else min(count, self.batch.count)
        self.decoded = DecodedParts(self._run.payloads)
        self.variables: Mapping[str, Value] = {}
        """Those that the node adds, such as `$response`."""
        self.built_bytes = 0
        """Roughly, the memory that the values of plain expressions take."""
        self._window: Sequence[Item] = ()
        """The part of the input that was read last."""
        self._window_start = 0
        self._connected: dict[NodeName, int | None] = {}

    @property
    def is_active(self) -> bool:
        """A file that is run by hand is not deployed, whatever it says."""
        return self._run.workflow.active and self._run.mode != "cli"

    @cached_property
    def input_parts(self) -> Parts:
        return Parts(self._run.payloads.parts(self.batch))

    def input_item(self, index: int) -> Item:
        """An item of the input. What `$json` is for any other index, only V8 can tell."""
        if index >= self.count:
            raise DoubtError
        if not 0 <= index - self._window_start < len(self._window):
            if self.context.is_large and not is_on_own_loop():
                number = self.input_parts.number_of(index)
                self._window_start = self.input_parts.starts[number]
                self._window = self.decoded.items(self.input_parts.batches[number])
            else:
                self._window_start, self._window = 0, self.context.peek(self.context.main_input)
        return self._window[index - self._window_start]

    def parts(self, source: Source) -> Parts:
        return self._lineage.parts(self._run, source)

    def item_at(self, place: Place) -> Item:
        return self.decoded.item(self.parts(place.source), place.position)

    @cached_property
    def _lineage(self) -> Lineage:
        """One that has grown too large is begun afresh, but never in the middle of a node."""
        kept = _lineages.get(self._run.payloads)
        if kept is None or kept.size > MAX_LINEAGE_BYTES:
            kept = _lineages[self._run.payloads] = Lineage()
        return kept

    def output(self, name: NodeName, output: Value, run_index: Value) -> tuple[Source, Batch]:
        """With no output, it is the one that leads here. Run -1 is the last."""
        node = self.node(name)
        tasks = self._run.tasks(name)
        if not tasks:
            raise NodeError(
                f'The node "{name}" has not run yet',
                description=f"Check $('{name}').isExecuted before reading it",
            )
        if type(run_index) is not int or not -1 <= run_index < len(tasks):
            raise NodeError(f'The node "{name}" has no run {run_index}')
        task = tasks[run_index]
        if output is None:
            output = self._output_towards_here(name) or 0
        if type(output) is not int or not 0 <= output < max(len(task.outputs), node.ports.outputs):
            raise NodeError(f'The node "{name}" has no output {output}')
        return Source(name, output, task.run_index), task.output(output)

    def connected_output(self, name: NodeName) -> int:
        self.output(name, 0, -1)
        output = self._output_towards_here(name)
        if output is None:
            raise NodeError(f'No connection leads from "{name}" to "{self.context.node.name}"')
        return output

    def ancestor(self, name: NodeName, index: Value) -> Place | Break:
        """That node's item from which the input item descends."""
        self.node(name)
        here = self.context.node.name
        if name == here or self._output_towards_here(name) is None:
            return Break("no path", here)
        if not self._run.tasks(name):
            return Break("not yet run", name)
        is_given = type(index) is int and 0 <= index < self.count
        if self._source is None:
            # No node feeds a tool. Its item names the one for which it was called.
            links = self._run.payloads.items(self.batch)[index].links if is_given else ()
            if links and links[0].source:
                return self.trace(Place(links[0].source, links[0].item), name)
            return Break("no path", here)
        if not is_given:
            return Break("bad index", self._source.node)
        return self.trace(Place(self._source, index), name)

    def trace(self, start: Place, name: NodeName) -> Place | Break:
        return self._lineage.trace(self._run, start, name)

    def node(self, name: Value) -> Node:
        if not isinstance(name, str) or name not in self._run.workflow.nodes:
            raise NodeError(f'The workflow has no node named "{name}"')
        return self._run.workflow.nodes[name]

    def _output_towards_here(self, name: NodeName) -> int | None:
        if name not in self._connected:
            self._connected[name] = self._search_upstream(name)
        return self._connected[name]

    def _search_upstream(self, name: NodeName) -> int | None:
        """The output at which the shortest path from that node begins."""
        workflow, here = self._run.workflow, self.context.node.name
        incoming = workflow.incoming
        # A sub-node stands where the nodes to which it is attached do.
        queue = deque([here] if incoming[here] else sorted(reachable([here], workflow.roots)))
        seen = set(queue)
        while queue:
            for feeds in incoming[queue.popleft()]:
                for connection in feeds:
                    if connection.source == name:
                        return connection.output
                    if connection.source not in seen:
                        seen.add(connection.source)
                        queue.append(connection.source)
        return None
