"""A node's questions to other nodes, which run as steps of their own."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from hashlib import sha256
from operator import attrgetter

from ....engine.data import Task
from ....engine.journal import Answer, Question
from ....engine.outcomes import Ask
from ....engine.state import RunState
from ....engine.step import Step
from ....engine.workflow import NodeName
from ....nodes.sdk.items import Item
from ....nodes.sdk.step_host import Asker
from ....runs.payloads import Payloads
from .matching import Unclaimed


def asker_of(state: RunState, step: Step) -> Asker | None:
    if (asked := step.job.asked) is None:
        return None
    asking = state.steps[asked.by]
    return Asker(asked.by, asking.run_index, asking.job.inputs, asked.item)


class Questions:
    """Those of one entry into a node. The journal answers the ones that it has asked before."""

    def __init__(
        self, step: Step, payloads: Payloads, step_aside: Callable[[Ask], Awaitable[None]]
    ) -> None:
        self._step, self._journal = step, step.journal
        self._payloads = payloads
        self._step_aside = step_aside
        self._answers = Unclaimed[Answer].of(self._journal.answers)

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        write = self._payloads.write_items
        asked = [Question(node, item, write(items)) for node, item, items in questions]
        found = [self._answer_to(each) for each in asked]
        lacking = tuple(each for each, answer in zip(asked, found, strict=True) if answer is None)
        if lacking:
            await self._step_aside(Ask(self._step.node, lacking))
        # The nodes may have run side by side, and finished in another order.
        new = Unclaimed(self._journal.answers[-len(lacking) :] if lacking else ())
        answers = (
            answer or new.claim_by(attrgetter("question"), question)
            for question, answer in zip(asked, found, strict=True)
        )
        return [answer and answer.task for answer in answers]

    def _answer_to(self, question: Question) -> Answer | None:
        def content(of: Question) -> Hashable:
            """Not their digest, which depends on the secrets that the run knew when it asked."""
            items = of.items.payload and sha256(self._payloads.read(of.items.payload)).digest()
            return of.node, of.item, items

        if not self._answers:
            return None
        return self._answers.claim_by(lambda answer: content(answer.question), content(question))
