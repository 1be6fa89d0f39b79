"""What came of running a node once, and how it compares with a recorded try."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, repeat

import msgspec
from msgspec import UNSET, structs

from ...engine import outcomes
from ...engine.data import Batch
from ...engine.workflow import NodeName
from ...nodes.sdk.items import File, Item
from ...nodes.sdk.values import JsonObject, Value
from ...runs.payloads import Payloads
from ..drive.results import NodeOutcome
from .exchanges import plain_items
from .host import RehearsalHost
from .noise import is_same
from .recording import Result


class Performance:
    def __init__(self, host: RehearsalHost, outcome: NodeOutcome | None) -> None:
        """There is no outcome if the host has stopped the node."""
        self.host, self.script, self.outcome = host, host.script, outcome
        self.result = outcome and result_in(outcome)

    @cached_property
    def requests(self) -> list[Value]:
        """In the places of the recorded ones that they repeat."""
        repeated = self.script.repeated
        return [
            repeated[at].request if at in repeated else UNSET
            for at in range(len(self.script.recorded))
        ]

    @cached_property
    def plain(self) -> Value:
        return plain_result(self.host.run.payloads, self.result) if self.result else UNSET

    @property
    def is_complete(self) -> bool:
        """If not, it may have left out requests that went out beside the one at which it ended."""
        return isinstance(self.outcome, outcomes.Returned)

    @property
    def keeps_to_the_script(self) -> bool:
        """It has asked for nothing new, and has left nothing out."""
        script = self.script
        is_whole = not self.is_complete or len(script.repeated) == len(script.recorded)
        return is_whole and not script.new

    @property
    def makes_the_recorded_requests(self) -> bool:
        recorded, repeated = self.script.recorded, self.script.repeated.items()
        return self.keeps_to_the_script and all(
            is_same(recorded[at].request, asked.request) for at, asked in repeated
        )

    def gives(self, recorded: Result | None) -> bool:
        if self.result is None or recorded is None:
            return recorded is None
        stored = [(each.outputs, each.error, each.notes.labels) for each in (self.result, recorded)]
        payloads = self.host.run.payloads
        return stored[0] == stored[1] or is_same(self.plain, plain_result(payloads, recorded))

    def agrees_with(self, other: "Performance") -> bool:
        own, others = (
            [each.plain, each.requests, [asked.request for asked in each.script.new]]
            for each in (self, other)
        )
        return is_same(own, others)

    def resembles(self, recorded: Result | None) -> bool:
        """It has gone the same way, whatever the values."""
        if not self.keeps_to_the_script:
            return False
        return recorded is None or (
            self.result is not None and _outline(self.result) == _outline(recorded)
        )


def result_in(outcome: NodeOutcome) -> Result | None:
    match outcome:
        case outcomes.Returned():
            return Result(outcome.outputs, None, outcome.notes)
        case outcomes.Threw():
            return Result(outcome.passed_on, outcome.error, outcome.notes)
        case outcomes.Cancel():
            return None


def gives_nothing(outcome: NodeOutcome) -> bool:
    return isinstance(outcome, outcomes.Returned) and outcome.outputs is None


def outcome_with(node: NodeName, result: Result) -> NodeOutcome:
    if result.error is None:
        return outcomes.Returned(node, result.outputs, result.notes)
    return outcomes.Threw(node, result.error, result.outputs or (), result.notes, is_final=True)


def plain_result(payloads: Payloads, result: Result) -> JsonObject:
    outputs = [plain_items(payloads, batch) for batch in result.outputs or ()]
    while outputs and not outputs[-1]:
        outputs.pop()
    return {
        "error": result.error and payloads.read_json(result.error)["message"],
        "outputs": outputs,
        "labels": result.notes.labels and payloads.read_json(result.notes.labels),
    }


def with_values(payloads: Payloads, result: Result, plain: JsonObject) -> Result:
    """The result with those values in its items, which keep their lineage."""

    def rewritten(batch: Batch, values: Sequence[Value]) -> Batch:
        if len(values) != batch.count:
            return batch
        pairs = zip(payloads.items(batch), values, strict=True)
        return payloads.write_items([_item(value, item) for item, value in pairs])

    if result.outputs is None:
        return result
    values = chain(plain["outputs"], repeat(()))
    return structs.replace(result, outputs=tuple(map(rewritten, result.outputs, values)))


def _item(value: JsonObject, own: Item) -> Item:
    files = msgspec.convert(value.get("binary"), dict[str, File] | None)
    return Item(value["json"], own.paired, files)


def _outline(result: Result) -> object:
    counts = {index: batch.count for index, batch in enumerate(result.outputs or ()) if batch.count}
    return result.error is None, counts
