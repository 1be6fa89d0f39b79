"""The `BodyHost` of a rehearsed Python workflow.

The body hears the recorded answers in their recorded order, so each race ends as it did. If the new
code asks for something earlier or later than the old did, its answer moves by as much.
"""

import heapq
from collections import deque
from collections.abc import Callable, Collection, Mapping
from math import inf
from typing import NoReturn, Protocol

from msgspec import structs

from ...engine import events as e
from ...engine.body.state import CANCEL, Answer, Body, Request
from ...engine.data import Batch, Millis
from ...engine.step import Job, Step
from ...engine.workflow import NodeName
from ...nodes.sdk.body_host import Work
from ...nodes.sdk.values import Value
from .exchanges import Exchange, Heard, deadline_against, of_request
from .recording import Recording, Visit
from .script import Identity, any_request

_IDENTITIES: dict[e.RequestKind, Identity] = {
    "sleep": any_request,
    "signal": lambda request: [request["name"], request["value"]["about"]],
}
"""A wait of another length is the same wait."""


class Stage(Protocol):
    """What it needs of the body's host."""

    recording: Recording
    visit: Visit | None
    time: Millis
    unanswered: list[Exchange]

    def claim(
        self, asked: Exchange, identity: Callable[[Value], Value] | None
    ) -> Exchange | None: ...

    def stop(self, unanswered: Exchange | None = None) -> NoReturn: ...


class RehearsedBody:
    def __init__(self, stage: Stage, seed: str, pins: Mapping[NodeName, Batch]) -> None:
        self._stage, self.seed, self._pins = stage, seed, pins
        self.record = Body("", stage.time)
        self._due: list[tuple[Millis, float, int, Answer]] = []
        """A heap of the answers to come, with their times, recorded places and requests."""
        self._asked: dict[int, Exchange] = {}
        self._left: dict[int, deque[Heard]] = {}
        """For each request, the recorded answers that are not due yet."""
        self._has_answer: set[int] = set()
        if stage.visit and stage.visit.canceled:
            heard, self._canceled_by = stage.visit.canceled
            heapq.heappush(self._due, (heard.at, heard.position, CANCEL, heard.answer))

    def request(self, asked: e.StepRequested) -> int:
        number = asked.repeats or len(self.record.requests) + 1
        if not asked.repeats:
            request = self.record.requests[number] = Request(
                asked.node, asked.kind, asked.input, asked.after, asked.until, asked.signal, number
            )
            self._left[number] = deque(self._answers_for(number, request))
        self.record.open[number] = Step(Job(asked.node, (), ()), 0, 0, 0, 0, request=number)
        if self._left[number]:
            heard = self._left[number].popleft()
            place = heard.position if heard.position >= 0 else inf
            heapq.heappush(self._due, (heard.at, place, number, heard.answer))
            self._has_answer.add(number)
        return number

    def _answers_for(self, number: int, request: Request) -> list[Heard]:
        stage, now = self._stage, self._stage.time
        asked = self._asked[number] = of_request(stage.recording.payloads, request, now, [])
        recorded = stage.claim(asked, _IDENTITIES.get(request.kind))
        timer = [] if request.until is None else [Heard(request.until, -1, Answer(number, 0))]
        if recorded is None:
            if request.kind == "sleep":
                return timer
            stage.unanswered.append(asked)
            pin = self._pins.get(request.node)
            return [] if pin is None else [Heard(now, -1, Answer(number, 0, pin))]

        heard = [structs.replace(each, at=each.at + now - recorded.at) for each in recorded.heard]
        if not request.is_wait:
            return heard
        old, new = (_length_ms(each) for each in (recorded, asked))
        has_timed_out = bool(heard) and not heard[-1].answer.output.count
        match deadline_against(old, new) if old != new else "same":
            case "same":
                # One that has lost its race must lose it again, however close that was.
                last_at = stage.recording.last_at
                return heard or [structs.replace(x, at=max(x.at, last_at + 1)) for x in timer]
            case "later" if request.kind == "signal":  # nobody knows what would have come
                return heard[:-1] if has_timed_out else heard
            case _:
                signals = heard[:-1] if has_timed_out else heard
                return sorted([*signals, *timer], key=lambda each: each.at)

    async def wait(self) -> None:
        stage, record = self._stage, self.record
        while self._due:
            at, place, number, answer = heapq.heappop(self._due)
            if number != CANCEL and number not in record.open:
                continue
            if place == inf and record.requests[number].is_wait and self._lacks_an_answer(at):
                break
            if number == CANCEL:
                record.canceled_by = self._canceled_by
            record.open.pop(number, None)
            self._has_answer.discard(number)
            stage.time = max(stage.time, at)
            record.answers.append(structs.replace(answer, request=number, at=stage.time))
            return
        lacking = (self._asked[number] for number in record.open if number not in self._has_answer)
        unanswered = next(lacking, None)
        is_told = stage.recording.is_cut_short or unanswered in stage.unanswered
        stage.stop(None if is_told else unanswered)

    def _lacks_an_answer(self, at: Millis) -> bool:
        """A timer must not win a race only because the log does not know of the other side."""
        recording = self._stage.recording
        if recording.is_cut_short and at > recording.last_at:
            return True
        lacking = self.record.open.keys() - self._has_answer if self._stage.unanswered else ()
        return any(self._asked[number] in self._stage.unanswered for number in lacking)

    def cancel_child(self, request: int) -> bool:
        return self.record.requests[request].kind == "child" and request in self._has_answer

    def abandon(self, request: int) -> None:
        self.record.open.pop(request, None)
        self._has_answer.discard(request)

    def is_calling(self, request: int) -> bool:
        return False

    async def let_land(self, requests: Collection[int], at_most_ms: Millis) -> None:
        pass

    def lend(self, work_for: Callable[[int], Work]) -> None:
        """No step is run."""

    async def secure_answers(self) -> None:
        pass

    def note(self, event: e.PatchTaken | e.ProgressReported | e.SignalDropped) -> None:
        pass


def _length_ms(wait: Exchange) -> Millis | None:
    seconds = wait.request["value"]["seconds"]
    return None if seconds is None else round(seconds * 1000)
