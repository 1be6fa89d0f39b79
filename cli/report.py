"""How a run's status and its result are shown."""

import json
import sys

import msgspec

from ..audit.execution import execution_in_pieces, run_error
from ..audit.form_keys import form_keys
from ..audit.open_requests import request_of
from ..audit.phrases import counted, duration
from ..audit.python_steps import brief
from ..audit.reasons import how_to_mend
from ..audit.reviews import is_review
from ..audit.times import with_plain_times
from ..audit.unfinished import (
    branches_of,
    loose_ends,
    resting_steps,
    rests_until,
    some_open,
    why_held,
)
from ..engine import reasons
from ..engine.data import Task
from ..engine.step import Step
from ..nodes.builtin.functions import is_built
from ..nodes.sdk.values import JsonObject
from ..runs.relatives import retry_of
from ..runs.run import StoredRun
from ..scheduler import KeyNeeded
from .options import command_line
from .terminal import EXIT_FAILED, STATUS_COLOURS, note, print_json, print_json_pieces


def report(run: StoredRun, db: str, as_json: bool) -> None:
    """Prints where the run stands, and exits with its status."""
    if as_json:
        print_execution(run)
    for line, colour in status_lines(run, db):
        note(line, colour)
    if not as_json and run.state.status == "success":
        print_data(result_of(run, run.state.last_task) if run.state.last_task else [])
    if run.state.status in ("error", "canceled"):
        sys.exit(EXIT_FAILED)


def print_data(value: object) -> None:
    """For what a step was given or gave."""
    print_json(msgspec.Raw(with_plain_times(msgspec.json.encode(value))))


def print_execution(run: StoredRun, more: JsonObject | None = None) -> None:
    print_json_pieces(execution_in_pieces(run, more, is_indented=True))


def status_lines(run: StoredRun, db: str) -> list[tuple[str, str | None]]:
    """The run's status, what is wrong or left undone, and what the user can do next."""
    branches = branches_of(run, with_waits=bool(run.state.held) or not run.state.is_resting)
    notes, body = [*branches], run.state.body
    if body and body.canceled_by and not run.state.finished:
        notes.append(f"{body.canceled_by} has canceled it. It ends once its code has cleaned up")
    return [*_status(run, db), *((f"Note: {line}", "yellow") for line in notes)]


def _status(run: StoredRun, db: str) -> list[tuple[str, str | None]]:
    state = run.state
    colour = STATUS_COLOURS.get(state.status)
    if state.held:
        return [(line, "yellow") for line in _held(run, state.held, db)]
    if state.is_resting and not state.finished:
        return [(line, colour) for line in _all_waiting(run, db)]
    if state.finished is None:
        resume = _command(run, db, "resume", run.id)
        return [(f"Run {run.id}: {state.status}. If its process is gone: {resume}", colour)]

    lines = [(f"Run {run.id}: {state.status} after {counted(state.pops, 'step')}", colour)]
    if error := run_error(run):
        where = f"{error['node']['name']}: " if "node" in error else ""
        item = f" (item {error['itemIndex']})" if "itemIndex" in error else ""
        lines.append((f"{where}{error['message']}{item}", colour))
        lines += [(line, None) for line in error.get("description", "").splitlines()]
        if retry := retry_of(run.store, run.id):
            lines.append((f"It has been retried: {command_line(db, 'show', retry)}", None))
        elif state.status == "error" and not run.payloads.is_erased:
            lines.append((f"To go on from there: {_command(run, db, 'retry', run.id)}", None))
    else:
        lines += [(f"Note: {line}", "yellow") for line in loose_ends(state.finished)]
    return lines


def _all_waiting(run: StoredRun, db: str) -> list[str]:
    steps, rest = some_open(resting_steps(run))
    lines = [*dict.fromkeys(line for step in steps for line in _waiting(run, step, db, steps))]
    if rest:
        lines += [f"… {rest}.", f"To see them all: {command_line(db, 'show', run.id)}"]
    return lines


def _waiting(run: StoredRun, step: Step, db: str, shown: list[Step]) -> list[str]:
    place = f"{step.node} (step {step.id})" if step.id else step.node
    where = f"Run {run.id}: waiting at {place} {rests_until(run, step)}"
    if step.timer is not None:
        left_ms = step.timer - run.store.now()
        where += f" (in {duration(left_ms)})" if left_ms > 0 else " (overdue)"
    resume = ["resume", run.id, *(["--node", step.node] if len(shown) > 1 else [])]
    worker = f"`{_command(run, db, 'worker')}` must be running to wake it, then or later."
    if (request := step.suspended and request_of(run, step, step.suspended)) is None:
        return [where, worker]
    match request.kind:
        case "rate":
            return [where, worker]
        case "sleep":
            return [where, worker, f"To end the wait now: {_command(run, db, *resume, '--now')}"]
        case "signal":
            about = "" if request.about is None else f" It is about {brief(request.about)}."
            words = ("signal", run.id, request.name, "--request", request.id, "--data", "JSON")
            return [f"{where}.{about}", f"To answer it: {command_line(db, *words)}"]
        case "callback":
            data = json.dumps(dict.fromkeys(form_keys(run, step), "..."), ensure_ascii=False)
            if is_review(run.workflow.nodes.get(step.node)):
                data = json.dumps({"data": {"approved": True}})
            return [
                where,
                f"`{_command(run, db, 'serve')}` must be running for its resume URL to answer.",
                f"To answer from here: {_command(run, db, *resume, '--data', data)}",
            ]
        case "child":
            child = request.child or ""
            return [where, f"To see what that waits for: {command_line(db, 'show', child)}"]


def _held(run: StoredRun, reason: reasons.HoldReason, db: str) -> list[str]:
    match reason:
        case reasons.WorkflowPaused():
            remedy = f"To go on: {command_line(db, 'unpause', run.identity.workflow)}"
        case reasons.Queued() | reasons.Suspected():
            remedy = f"`{_command(run, db, 'worker')}` takes it up when its turn comes."
        case reasons.CallsInDoubt() | reasons.RequestChanged():
            release = command_line(db, "release", run.id)
            node = run.state.step_in_hold(reason).node
            remedy = (
                f"See {command_line(db, 'why', run.id, node)}, and look on the "
                f"other side. If it was done: {release} --arrived. To send it: {release}"
            )
        case reasons.Unavailable() if reason.missing == str(KeyNeeded()):
            remedy = f"Give it with --key-file, after: {command_line(db, 'release', run.id)}"
        case reasons.Unavailable(is_suspect=False):
            resume = command_line(db, "resume", run.id, "--app", "MODULE")
            remedy = f"A worker that has it takes the run up. To go on from here: {resume}"
        case reasons.CodeChanged():
            resume = command_line(db, "resume", run.id, needs_app=True)
            remedy = f"{how_to_mend(reason)}. Then restart the workers, or: {resume}"
        case _:
            remedy = f"To let it go on: {command_line(db, 'release', run.id)}"
    return [f"Run {run.id}: held, because {why_held(run, reason)}", remedy]


def _command(run: StoredRun, db: str, *words: str) -> str:
    """One that runs nodes, and so needs the code of a Python workflow."""
    return command_line(db, *words, needs_app=is_built(run.graph))


def result_of(run: StoredRun, task: Task) -> list[JsonObject]:
    """The items of the task's first output that has any."""
    batch = next((batch for batch in task.outputs if batch.count), task.output(0))
    return [item.json for item in run.payloads.items(batch)]
