"""When each step of a run was at work or waited, and when each of its calls was under way.

This needs only the times of the events, and so no fold. It can go on from where it has stopped,
which lets a reader follow a live run without reading its log again.
"""

from typing import Literal

from msgspec import Struct

from ..engine import events as e
from ..engine.data import Millis
from ..engine.step import StepKey
from ..engine.workflow import NodeName
from ..store.interface import Store
from ..store.log_format import from_row

Kind = Literal["work", "wait", "call"]

MIN_IDLE_MS = 1000
"""Shorter times in which no step was at work are not noted."""


class Period(Struct, gc=False):
    kind: Kind
    step: int
    start: Millis
    end: Millis | None = None
    has_failed: bool = False
    offset: int = 0
    """A call's place among those of its step."""


class NodePeriods(Struct):
    """Each list is in the order in which its periods began."""

    steps: list[Period] = []
    calls: list[Period] = []


class _OpenStep(Struct):
    periods: NodePeriods
    number: int
    period: Period | None = None
    calls: dict[e.CallId, Period] = {}
    call_count: int = 0
    child_call: Period | None = None


class Periods:
    def __init__(self, run: str) -> None:
        self.by_node: dict[NodeName, NodePeriods] = {}
        self.holds: list[Period] = []
        self.idle: list[tuple[Millis, Millis]] = []
        """The times in which no step was at work."""
        self.idle_since: Millis | None = None
        self.start: Millis = 0
        self.latest: Millis = 0
        self.is_finished = False
        self._run, self._seq, self._link = run, 0, b""
        self._open: dict[StepKey, _OpenStep] = {}
        self._at_work = 0

    def fits(self, store: Store) -> bool:
        """Not if the run has been pruned, and another log imported under its id."""
        last = next(store.events(self._run, self._seq - 1), None) if self._seq else None
        return (last.hash if last else b"") == self._link

    def read_on(self, store: Store) -> None:
        for row in store.events(self._run, self._seq):
            if not self._seq:
                self.start = self.latest = self.idle_since = row.at
            if not self.is_finished:
                at = max(row.at, self.latest)  # a clock may have been set back
                self._note(from_row(row).event, row.step, at)
                self.latest = at
            self._seq, self._link = row.seq, row.hash

    def _note(self, event: e.Event, number: int, at: Millis) -> None:
        match event:
            case e.StepEvent():
                self._note_in_step(event, number, at)
            case e.RunHeld():
                self._stop_work(at)
                self._end_hold(at)
                self.holds.append(Period("wait", number, at))
            case e.RunReleased():
                self._end_hold(at)
            case e.RunRecovered() | e.RunForked():
                self._stop_work(self.latest)  # nobody knows how much longer it went on
                if isinstance(event, e.RunForked):
                    self._end_hold(at)
            case e.RunFinished():
                for step in self._open.values():
                    self._close(step, at)
                self._end_hold(at)
                self._end_idle(at)
                self.is_finished = True
            case _:
                pass

    def _note_in_step(self, event: e.StepEvent, number: int, at: Millis) -> None:
        node: NodeName = getattr(event, "node", "")
        key = event.step or node
        if (step := self._open.get(key)) is None:
            periods = self.by_node.get(node) or self.by_node.setdefault(node, NodePeriods())
            # A retry takes a failed step up again without popping its node.
            known = periods.steps[-1].step if periods.steps else number
            step = self._open[key] = _OpenStep(periods, event.step or known)
        match event:
            case e.NodePopped():
                step.number = number
                self._turn(step, "work", at)
            case e.StepRequested() | e.AttemptStarted() | e.RunResumed() | e.NodeContinued():
                self._turn(step, "work", at)
            case e.RunSuspended() | e.NodeAsked() | e.BodyYielded():
                self._turn(step, "wait", at)
            case e.AttemptFailed():
                _fail(step.period)
                self._turn(step, "wait", at)
            case e.CallStarted():
                self._turn(step, "work", at)
                _end(step.calls.get((event.item, event.ordinal)), at)
                call = step.calls[event.item, event.ordinal] = Period("call", step.number, at)
                call.offset, step.call_count = step.call_count, step.call_count + 1
                step.periods.calls.append(call)
                step.child_call = call if event.child else step.child_call
            case e.CallFinished() if call := step.calls.pop((event.item, event.ordinal), None):
                call.end, call.has_failed = at, event.result != "succeeded"
            case e.TaskRecorded() | e.NodeSkipped() | e.StepAbandoned() | e.ResultDeferred():
                result = event.result if isinstance(event, e.ResultDeferred) else event
                if isinstance(result, e.TaskRecorded) and result.error:
                    _fail(step.period or self._last_of(step))
                self._close(self._open.pop(key), at)
            case _:
                pass

    def _last_of(self, step: _OpenStep) -> Period | None:
        return next(
            (each for each in reversed(step.periods.steps) if each.step == step.number), None
        )

    def _turn(self, step: _OpenStep, kind: Kind | None, at: Millis) -> None:
        """Ends what the step was doing, and has it do that from now on."""
        before = step.period
        if before and before.kind == kind:
            return
        _end(before, at)
        step.period = kind and Period(kind, step.number, at)
        if step.period:
            step.periods.steps.append(step.period)
        self._at_work += (kind == "work") - (before is not None and before.kind == "work")
        if self._at_work:
            self._end_idle(at)
        elif self.idle_since is None:
            self.idle_since = at

    def _close(self, step: _OpenStep, at: Millis) -> None:
        self._turn(step, None, at)
        for call in step.calls.values():
            _end(call, at)

    def _stop_work(self, at: Millis) -> None:
        """Waits go on, and so does a sub-workflow."""
        for step in self._open.values():
            if step.period and step.period.kind == "work":
                self._turn(step, None, at)
                for call in step.calls.values():
                    _end(None if call is step.child_call else call, at)

    def _end_hold(self, at: Millis) -> None:
        _end(self.holds[-1] if self.holds else None, at)

    def _end_idle(self, at: Millis) -> None:
        if self.idle_since is not None and at - self.idle_since >= MIN_IDLE_MS:
            self.idle.append((self.idle_since, at))
        self.idle_since = None


def _end(period: Period | None, at: Millis) -> None:
    if period and period.end is None:
        period.end = at


def _fail(period: Period | None) -> None:
    if period:
        period.has_failed = True
