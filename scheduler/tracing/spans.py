"""The spans of a run: one for the whole, one for each step, and one for each call.

They hold names and numbers but no data, not even an error's text, since `erase` could not reach it.
"""

from collections.abc import Iterator

from msgspec import Struct

from ...audit.unfinished import has_ended_run
from ...engine import events as e
from ...engine.data import Millis
from ...engine.step import Step
from ...runs.run import StoredRun

RUN = 0
"""The name of the run's own span. That of a step is its number."""


class Span(Struct, gc=False):
    name: object
    """It tells the span from the run's others."""
    parent: int | None
    title: str
    start: Millis
    end: Millis
    has_failed: bool
    attributes: dict[str, str | int]
    is_call: bool = False


class Spans:
    """It folds the run anew, since the driver's state is ahead of what has been committed."""

    def __init__(self, of: StoredRun, first: e.Entry) -> None:
        """`first` is the first entry that it will be given."""
        self._run = run = StoredRun(of.store, of.identity)
        run.workflows = of.workflows
        self._calls: dict[tuple[int, int, int], tuple[Millis, e.CallStarted]] = {}
        if first.seq > 1:
            run.skip_ahead(first.step - 1, with_tasks=False)
            for entry, link in run.unseen(until_seq=first.seq - 1):
                run.apply(entry, link)

    def ended_by(self, entries: list[e.Entry]) -> list[Span]:
        spans: list[Span] = []
        for entry in entries:
            spans += self._ended_by(entry)
            self._run.apply(entry, b"")
            if isinstance(entry.event, e.RunForked | e.RunAdopted):
                spans.clear()  # they were its origin's
        return spans

    def _ended_by(self, entry: e.Entry) -> Iterator[Span]:
        state = self._run.state
        match event := entry.event:
            case e.CallStarted(child=None):  # a sub-workflow has the span of its run instead
                place = state.step_of(event).number, event.item, event.ordinal
                self._calls[place] = entry.at, event
            case e.CallFinished():
                number = state.step_of(event).number
                if begun := self._calls.pop((number, event.item, event.ordinal), None):
                    yield self._of_call(entry, event, number, *begun)
            case e.TaskRecorded():
                step = state.step_of(event)
                span = self._of_step(step, step.started_at + event.took_ms, bool(event.error))
                span.attributes["stepfold.step.items"] = sum(each.count for each in event.outputs)
                yield span
            case e.NodeSkipped() | e.StepAbandoned():
                yield self._of_step(state.step_of(event), entry.at, has_failed=False)
            case e.RunFinished():
                for step in [
                    *state.steps.values(),
                    *(state.body.open.values() if state.body else ()),
                ]:
                    if not (step.has_failed and has_ended_run(self._run, step)):
                        yield self._of_step(step, entry.at, step.has_failed)
                yield self._of_run(entry, event)
            case _:
                pass

    def _of_run(self, entry: e.Entry, finished: e.RunFinished) -> Span:
        identity = self._run.identity
        attributes: dict[str, str | int] = {
            "stepfold.workflow.id": identity.workflow,
            "stepfold.run.mode": identity.mode,
            "stepfold.run.status": finished.status,
        }
        if identity.origin:
            attributes["stepfold.run.origin"] = identity.origin
        title, has_failed = identity.workflow_name, finished.status == "error"
        return Span(RUN, None, title, identity.started_at, entry.at, has_failed, attributes)

    def _of_step(self, step: Step, end: Millis, has_failed: bool) -> Span:
        run, asked = self._run, step.job.asked
        asker = run.state.body.node if step.id and run.state.body else asked and asked.by
        parent = run.state.steps[asker].number if asker else RUN
        attributes: dict[str, str | int] = {
            "stepfold.step.number": step.last_number,
            "stepfold.step.tries": step.tries,
        }
        if node := run.graph.nodes.get(step.node):
            attributes["stepfold.node.type"] = node.type
        start = max(step.started_at, run.identity.started_at)  # a retry takes its origin's step up
        return Span(step.number, parent, step.node, start, end, has_failed, attributes)

    def _of_call(
        self, entry: e.Entry, event: e.CallFinished, step: int, at: Millis, started: e.CallStarted
    ) -> Span:
        attributes: dict[str, str | int] = {
            "stepfold.call.item": event.item,
            "stepfold.call.result": event.result,
        }
        name, has_failed = f"call {entry.seq}", event.result != "succeeded"
        return Span(name, step, started.kind, at, entry.at, has_failed, attributes, is_call=True)
