"""How `show` and `replay` print the steps of a Python workflow."""

from ...audit.open_requests import request_of
from ...audit.phrases import clipped, counted, duration
from ...audit.python_steps import call_text, report_text, request_text, traceback_of
from ...audit.story import Story, Visit
from ...audit.why.outputs import did, message
from ...nodes.builtin.functions import REPORT
from ...runs.run import StoredRun
from ..report import print_data
from ..terminal import print_table, say, say_quoted

MAX_TRACEBACKS = 3
MAX_ALIGNED = 60


def print_steps(run: StoredRun) -> None:
    """`run` has not been folded yet."""
    story = Story(run)
    visits = dict.fromkeys(story.steps)
    print_table(("STEP", "TOOK", "CALL", "RESULT"), (_cells(story, each) for each in visits))
    if not run.payloads.is_erased:
        _print_caught(story, [each for each in visits if each.exception and not each.stopped_run])
    if run.state.labels and REPORT in run.labels():
        say()
        say(f"Report: {report_text(run, run.state.labels)}")


def _cells(story: Story, visit: Visit) -> list[str]:
    run, call, result = story.run, visit.name, did(story, visit)
    if visit.requested:
        call = request_text(run, visit.requested)
    elif visit.role:
        call = call_text(run, visit.name, visit.inputs[0].items)
    step = None if visit.has_ended or run.state.finished else story.open_step(visit)
    if step and step.suspended:
        request = request_of(run, step, step.suspended)
        result += f" (request {request.id})" if request.kind == "signal" else ""
    if children := [child for each in visit.events if (child := getattr(each, "child", None))]:
        result += f" (run {children[-1]})"
    took = duration(visit.task.took_ms) if visit.task else ""
    return [str(visit.step), took, clipped(call, MAX_ALIGNED), result]


def _print_caught(story: Story, failed: list[Visit]) -> None:
    """One traceback for each function and type of exception. The status has that of the run."""
    last = story.state.last_task if story.state.status == "error" else None
    causes = set(story.steps[last.step - 1].causes if last else ())
    alike: dict[tuple[str, str], list[Visit]] = {}
    for visit in failed:
        if visit.exception and visit.request not in causes:
            kind = message(story, visit.exception).partition(":")[0]
            alike.setdefault((visit.name, kind), []).append(visit)
    for (name, kind), (first, *others) in list(alike.items())[:MAX_TRACEBACKS]:
        also = f", and at {counted(len(others), 'other step')}" if others else ""
        say()
        say(f"{name} failed with {kind} at step {first.step}{also}:")
        say_quoted(traceback_of(story.run, first.exception) or did(story, first))
    if len(alike) > MAX_TRACEBACKS:
        say("`history` has the tracebacks of the other errors.")


def print_requested(run: StoredRun, step: int) -> bool:
    """Prints that step's arguments and result whole, if a body has requested it."""
    story = Story(run, step)
    visit = story.steps[step - 1]
    if visit.requested is None:
        return False
    say(f"{visit.requested.by} requested {request_text(run, visit.requested)}")
    if visit.role in ("function", "child"):
        say(f"{visit.name} was given:")
        print_data(run.payloads.items(visit.requested.input)[0].json)
    story.see_to_its_end(visit)
    if visit.count(0):
        say(f"{visit.name} gave:")
        for item in run.payloads.items(visit.outputs[0]):
            print_data(item.json)
    elif visit.has_ended:
        say(f"{visit.name} {did(story, visit)}", "red" if visit.exception else None)
        say_quoted(traceback_of(run, visit.exception))
    return True
