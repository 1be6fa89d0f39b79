"""Decides a run again from its recorded outcomes, and compares that with what the log says."""

from collections import deque
from collections.abc import Sequence

import msgspec

from ...engine import events as e
from ...engine.compatibility import misfits
from ...engine.data import Millis
from ...engine.decide import begin, decide
from ...engine.errors import Refusal
from ...engine.fold import check_legal, fold
from ...engine.lifecycle import IllegalEvent, Phase
from ...engine.outcomes import Move
from ...engine.state import RunState
from ...engine.step import Step
from ...engine.workflow import Workflow
from ...nodes.sdk.time_zones import checked_zone
from .evidence import Evidence, Fault, Unsound
from .outcomes import outcome_behind
from .workflows import version_of

LAST_MOMENT = 253_402_200_000_000
"""Late in the year 9999, past which a time cannot be written."""


def decide_again(evidence: Evidence, entries: Sequence[e.Entry]) -> RunState:
    """Raises `Unsound` at the first event that the rules would not have given."""
    judge = _Judge(evidence, entries)
    for entry in entries:
        try:
            judge.hear(entry)
        except (IllegalEvent, Refusal) as error:
            raise _unsound(entry, str(error)) from None
        except (LookupError, AssertionError, ValueError):
            raise _unsound(entry, "it does not follow from the events before it") from None
    if judge.expected:
        raise _unsound(entries[-1], f"the log ends before its {_name(judge.expected[0])}")
    return judge.state


class _Judge:
    workflow: Workflow

    def __init__(self, evidence: Evidence, entries: Sequence[e.Entry]) -> None:
        self._evidence = evidence
        self._entries = entries
        forks = (each.seq for each in entries if isinstance(each.event, e.RunForked))
        self._forked_at = max(forks, default=0)
        adoptions = (each.seq for each in entries if isinstance(each.event, e.RunAdopted))
        self._adopted_at = next(adoptions, 0)
        self.state = RunState()
        self.expected: deque[e.Event] = deque()
        """What is left of the last decision."""

    def hear(self, entry: e.Entry) -> None:
        event = entry.event
        check_legal(self.state, event)
        if isinstance(event, e.RunForked):
            self.expected.clear()  # the copy of the origin's log may end inside a decision
        if not self.expected:
            self.expected.extend(self._decision(entry))
        decided = self.expected.popleft() if self.expected else None
        if decided != event and not self._repeats_more_in_format_1(decided, event):
            raise _unsound(entry, _contrast(decided, event))

        fold(self.state, event, entry.at)
        if isinstance(event, e.RunStarted | e.WorkflowChanged):
            self.workflow = version_of(self._evidence, event.workflow, entry)
        self._check_place(entry)

    def _decision(self, entry: e.Entry) -> list[e.Event]:
        """The events that begin with this one. A fact, which no rule decides, stands for itself."""
        state = self.state
        match event := entry.event:
            case e.RunStarted():
                if event.rules != e.RULES_VERSION:
                    raise Refusal(
                        f"the run follows version {event.rules} of the rules, "
                        f"and this stepfold has version {e.RULES_VERSION}"
                    )
                checked_zone(event.timezone)
                return begin(event)
            case e.RunForked():
                return [event]
            case _ if entry.seq <= self._adopted_at:
                return [event]  # n8n has decided it
            case e.NodeContinued() if state.step_of(event).phase is Phase.WAITING:
                return [event]  # a body is entered again, for the code of its steps
            case e.AttemptStarted() if entry.seq < self._forked_at and (
                event.step or self.workflow.max_parallel > 1
            ):
                return [event]  # a fork keeps a step's later tries, without what other steps did
            case e.RunResumed(by="timer") if (
                entry.seq < self._forked_at
                and _has_waited_for_its_rate(state.step_of(event), entry.at)
            ):
                return [event]  # and likewise the end of its wait for a rate
            case (
                e.CallStarted()
                | e.CallPrepared()
                | e.CallFinished()
                | e.CallChecked()
                | e.CallsExpired()
                | e.Replied()
                | e.StepAbandoned()
                | e.BodyYielded()
                | e.PatchTaken()
                | e.ProgressReported()
                | e.SignalDropped()
            ):
                return [event]
            case e.WorkflowChanged():
                new = version_of(self._evidence, event.workflow, entry)
                if isinstance(self._entries[entry.seq - 2].event, e.RunForked):
                    return [] if misfits(state, self.workflow, new) else [event]
                outcome = Move(new, event.workflow, event.by)
            case _:
                later = (self._entries[i].event for i in range(entry.seq, len(self._entries)))
                outcome = outcome_behind(event, later, self.workflow, state)
        return [*decide(self.workflow, state, outcome, entry.at).events]

    def _repeats_more_in_format_1(self, decided: e.Event | None, logged: e.Event) -> bool:
        """Format 1 listed stale look-ups among the calls that a retry repeats."""
        if not (isinstance(decided, e.AttemptFailed) and isinstance(logged, e.AttemptFailed)):
            return False
        calls = self.state.step_of(logged).journal.calls
        more = set(logged.repeat) - set(decided.repeat)
        whole = tuple(sorted(more.union(decided.repeat)))
        return all(
            calls[each].is_of_format_1 for each in more
        ) and logged == msgspec.structs.replace(decided, repeat=whole)

    def _check_place(self, entry: e.Entry) -> None:
        event = entry.event
        if entry.step != self.state.step:
            raise _unsound(entry, f"it belongs to step {self.state.step}")
        if not all(0 <= moment <= LAST_MOMENT for moment in (entry.at, *_moments(event))):
            raise _unsound(entry, "it holds a time that is out of range")
        if isinstance(event, e.NodeEnqueued):
            self.workflow.node_named(event.node)
        elif isinstance(event, e.RunStarted) and event.until is not None:
            self.workflow.node_named(event.until)


def _has_waited_for_its_rate(step: Step, now: Millis) -> bool:
    wait = step.suspended
    return wait is not None and wait.awaits == "rate" and (wait.until or 0) <= now


def _moments(event: e.Event) -> tuple[int, ...]:
    match event:
        case e.RunSuspended(until=int(until)):
            return (until,)
        case e.RunStarted(tick=e.Tick(due=due)):
            return (due,)
        case _:
            return ()


def _contrast(decided: e.Event | None, logged: e.Event) -> str:
    if decided is None:
        return f"the log has {_name(logged)}, where the rules decide nothing"
    if type(decided) is not type(logged):
        return f"the log has {_name(logged)}, where the rules decide {_name(decided)}"
    field = next(f for f in logged.__struct_fields__ if getattr(logged, f) != getattr(decided, f))
    found, right = (msgspec.json.encode(getattr(each, field)) for each in (logged, decided))
    return f"{_name(logged)} has {field} {found.decode()}, where the rules decide {right.decode()}"


def _name(event: e.Event) -> str:
    node = getattr(event, "node", None)
    return type(event).__name__ + ("" if node is None else f" of {node}")


def _unsound(entry: e.Entry, text: str) -> Unsound:
    return Unsound(Fault("decision", text, entry.seq, entry.step))
