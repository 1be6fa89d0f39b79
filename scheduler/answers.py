"""Matches what a node asks for with what the nodes that it has asked for have given."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from ..engine.data import Task
from ..engine.outcomes import Question
from ..engine.state import Step


class Answers:
    """By the question and not by its turn, since a retried node may ask for other things."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._seen = 0
        self._unused: defaultdict[Question, deque[Task | None]] = defaultdict(deque)

    def lacking(self, questions: Sequence[Question]) -> tuple[Question, ...]:
        self._catch_up()
        asked: Counter[Question] = Counter()
        lacking: list[Question] = []
        for question in questions:
            asked[question] += 1
            if asked[question] > len(self._unused[question]):
                lacking.append(question)
        return tuple(lacking)

    def take(self, question: Question) -> Task | None:
        self._catch_up()
        return self._unused[question].popleft()

    def _catch_up(self) -> None:
        for job, task in self._step.answers[self._seen :]:
            assert job.asked is not None
            self._unused[Question(job.node, job.asked.item, job.inputs[0].items)].append(task)
        self._seen = len(self._step.answers)
