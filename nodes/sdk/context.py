"""All that a node sees during one attempt."""

from collections.abc import Callable, Sequence

from ...engine.data import Input, Source
from ...engine.workflow import Node
from .host import Host
from .items import Item, Link, decode_envelopes, decode_items
from .threads import MANY_BYTES, MANY_ITEMS, empty_slowly, give_way, in_thread_if
from .values import JsonObject


class Context:
    marks_failed_items = False
    """Set by a node for which a field named `error` is data: only `Item.error` is a failure."""

    def __init__(
        self, host: Host, node: Node, run_index: int, fed: Sequence[Input], main_input: int
    ) -> None:
        self.host = host
        self.run = host.run
        self.node = node
        self.run_index = run_index
        self.fed = fed
        """What the scheduler gave to each input, whatever Execute Once hides of it."""
        self.main_input = main_input
        """The input that `$json` reads."""

        self.memory: JsonObject | None = None
        """Set it to replace what the node keeps between its runs. It is stored whole each time."""
        self.has_items_left = False
        """Set by a loop along with its memory, so that a run that abandons it can say so."""
        self.labels: dict[str, str] | None = None
        """Set it to replace the run's Execution Data."""
        self.console: list[str] = []
        """Lines that the node printed, kept with its task."""
        self.shares_on_failure = False
        """Set it so that changes to shared state last even if the node then fails."""
        self.shares_between_tries = False
        """Set it so that they last even if the node returns failed items and is tried again."""
        self.failed_items: set[int] = set()
        """The input items that failed while the node went on."""
        self.final_items: set[int] = set()
        """Those of them for which another try would be of no use."""

        self._inputs: dict[int, list[Item]] = {}
        self._as_given: dict[int, Sequence[Item]] = {}
        self._untouched: dict[int, list[Item]] = {}

        pairs, size = 1, 0  # a join may pair each item with each
        for each in fed:
            if each.items.payload:
                pairs *= each.items.count
                size += self.run.payloads.size(each.items.payload)
        self.is_large = pairs > MANY_ITEMS or size > MANY_BYTES
        """Work on its inputs belongs in a thread. See `threads.py`."""

    @property
    def items(self) -> list[Item]:
        """The first input's items."""
        return self._inputs.get(0) or self.input(0)

    @property
    def count(self) -> int:
        """How many `items` there are. It does not decode them."""
        count = self.fed[0].items.count if self.fed else 0
        return min(count, 1) if self.node.execute_once else count

    def input(self, index: int) -> list[Item]:
        """An input's items, each paired with itself. They are the node's own, to change at will."""
        if index not in self._inputs:
            if index in self._untouched:
                items = self._untouched.pop(index)
                del self._as_given[index]
            else:
                items = self.copy_of(self.fed[index], index) if index < len(self.fed) else []
            self._inputs[index] = items[:1] if self.node.execute_once else items
        return self._inputs[index]

    def peek(self, index: int) -> Sequence[Item]:
        """For a look at an input as it was given, before the node goes on. Keep nothing of it.

        If the node has not taken the input yet, it gets these same items, and so they are decoded
        only once.
        """
        if index not in self._as_given:
            fed = self.fed[index]
            if index in self._inputs:
                self._as_given[index] = self.run.payloads.items(fed.items)
            else:
                self._as_given[index] = self._untouched[index] = self.copy_of(fed, index)
        return self._as_given[index]

    async def unopened(self, index: int = 0) -> list[Item]:
        """Like `input`, for a node that passes the items on and never looks at their `json`.

        That stays encoded, unless the node's settings will have it searched for errors.
        """
        node = self.node
        is_searched = node.retry or node.on_error == "continueErrorOutput"
        is_open = index in self._inputs or index in self._untouched
        if is_searched or is_open or node.execute_once or index >= len(self.fed):
            return await in_thread_if(self.is_large, self.input, index)
        fed = self.fed[index]
        return await in_thread_if(self.is_large, self.copy_of, fed, index, decode_envelopes)

    def free(self) -> None:
        """The attempt has ended."""
        empty_slowly([*self._inputs.values(), *self._untouched.values()])

    def source(self, index: int = 0) -> Source | None:
        return self.fed[index].source if index < len(self.fed) else None

    def copy_of(
        self, fed: Input, index: int = 0, decode: Callable[[bytes], Sequence[Item]] = decode_items
    ) -> list[Item]:
        """A fresh copy of the items, each paired with itself as an item of that input."""
        items: list[Item] = []
        if fed.items.payload is None:
            items += [Item({}) for _ in range(fed.items.count)]
        else:
            for piece in self.run.payloads.lists(fed.items.payload):
                items += decode(piece)
                give_way()
        for position, item in enumerate(items):
            item.paired = [Link(position, index)] if index else position
        return items
