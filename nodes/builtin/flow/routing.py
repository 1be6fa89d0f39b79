"""Sends each item to the outputs that a node's rules choose."""

from collections.abc import Callable, Iterable, Sequence

from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Parameters
from .questions import Questions

Routed = tuple[int, Item]
"""An item and the output that it leaves by."""

Verdict = tuple[int | NodeError, ...]
"""An item's outputs, and last the error that cut them short, if one did."""


class Rules(Fields, frozen=True):
    """A routing node's parameters, as they are for one item."""

    def choose(self, questions: Questions) -> Iterable[int]:
        """The item's outputs."""
        return ()


async def route(
    context: Context,
    rules: Parameters[Rules],
    count: int,
    failed: Callable[[int, Item, NodeError], Routed],
) -> list[list[Item]]:
    rules_of = await rules.for_items(context, range(context.count))
    questions = Questions(context)

    def judge(index: int) -> Verdict:
        verdict: Verdict = ()
        try:
            for output in rules_of(index).choose(questions):
                if not 0 <= output < count:
                    raise NodeError(f"There is no output {output}: they go from 0 to {count - 1}")
                verdict += (output,)
        except NodeError as error:
            verdict += (error,)
        return verdict

    verdicts = await questions.settle(judge, context.count)
    outputs: list[list[Item]] = [[] for _ in range(max(count, 1))]

    async def send(index: int, item: Item, _: Fields) -> Sequence[None]:
        for output in verdicts[index]:
            if isinstance(output, NodeError):
                raise output
            outputs[output].append(item)
        return ()

    def send_failed(index: int, item: Item, error: NodeError) -> None:
        output, stand_in = failed(index, item, error)
        outputs[output].append(stand_in)

    await each_item(context, NO_PARAMETERS, send, send_failed)
    return outputs
