"""How a run's progress and its result are shown."""

import sys

from ..audit.execution import execution_in_pieces, run_error
from ..audit.phrases import counted, counts, duration
from ..audit.reasons import why_run_is_held
from ..audit.unfinished import branches_of
from ..audit.words import describe, loose_ends, until_what
from ..engine import events as e
from ..engine import reasons
from ..engine.data import Task
from ..nodes.sdk.values import JsonObject
from ..runs.relatives import retry_of
from ..runs.run import StoredRun
from ..scheduler import KeyNeeded
from .options import command_line
from .terminal import EXIT_FAILED, STATUS_COLOURS, note, print_json, print_json_pieces


def show_progress(run: StoredRun, entries: list[e.Entry]) -> None:
    # What a fork has copied was done by its origin.
    forks = [index for index, entry in enumerate(entries) if isinstance(entry.event, e.RunForked)]
    is_reused = False
    for entry in entries[max(forks, default=0) :]:
        match event := entry.event:
            case e.AttemptStarted(handling="reused"):
                is_reused = True
            case e.TaskRecorded() if is_reused:
                is_reused = False
                note(f"= {event.node:<28} out {counts(event.outputs):<6} reused")
            case e.TaskRecorded(error=None):
                _show_console(run, event.notes.console)
                note(f"✓ {event.node:<28} out {counts(event.outputs):<6} {duration(event.took_ms)}")
            case e.TaskRecorded():
                _show_console(run, event.notes.console)
                note(f"✗ {describe(run, entry)}", "red")
            case e.AttemptFailed():
                _show_console(run, event.console)
                note(f"↻ {describe(run, entry)}", "yellow")
            case e.ResultDeferred(result=e.TaskRecorded(error=str())):
                note(f"… {describe(run, entry)}", "red")
            case e.NodeDeferred(reason=reasons.NoRoom() | reasons.JoinMayBeFed()):
                pass  # these are routine
            case (
                e.NodeDeferred()
                | e.RunSuspended(awaits="time" | "callback")
                | e.RunRecovered()
                | e.RunForked()
            ):
                note(f"… {describe(run, entry)}", "cyan")
            case _:
                pass


def _show_console(run: StoredRun, console: str | None) -> None:
    for printed in run.payloads.console(console):
        for line in printed.split("\n"):
            note(f"  │ {line}")


def report(run: StoredRun, db: str, as_json: bool) -> None:
    """Prints where the run stands, and exits with its status."""
    if as_json:
        print_execution(run)
    for line, colour in status_lines(run, db):
        note(line, colour)
    if not as_json and run.state.status == "success":
        print_json(result_of(run, run.state.last_task) if run.state.last_task else [])
    if run.state.status in ("error", "canceled"):
        sys.exit(EXIT_FAILED)


def print_execution(run: StoredRun, more: JsonObject | None = None) -> None:
    print_json_pieces(execution_in_pieces(run, more, is_indented=True))


def status_lines(run: StoredRun, db: str) -> list[tuple[str, str | None]]:
    """The run's status, what is wrong or left undone, and what the user can do next."""
    branches = branches_of(run, with_waits=bool(run.state.held) or not run.state.is_resting)
    return [*_status(run, db), *((f"Note: {line}", "yellow") for line in branches)]


def _status(run: StoredRun, db: str) -> list[tuple[str, str | None]]:
    state = run.state
    colour = STATUS_COLOURS.get(state.status)
    if state.held:
        return [(line, "yellow") for line in _held(run, state.held, db)]
    if state.is_resting:
        lines = (line for _, suspended in state.waits for line in _waiting(run, suspended, db))
        return [(line, colour) for line in dict.fromkeys(lines)]
    if state.finished is None:
        resume = command_line(db, "resume", run.id)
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
            lines.append((f"To go on from there: {command_line(db, 'retry', run.id)}", None))
    else:
        lines += [(f"Note: {line}", "yellow") for line in loose_ends(state.finished)]
    return lines


def _waiting(run: StoredRun, suspended: e.RunSuspended, db: str) -> list[str]:
    where = f"Run {run.id}: waiting at {suspended.node} {until_what(suspended, run.timezone)}"
    if suspended.until is not None:
        left_ms = suspended.until - run.store.now()
        where += f" (in {duration(left_ms)})" if left_ms > 0 else " (overdue)"
    which = ["--node", suspended.node] if len(run.state.waits) > 1 else []
    resume = ["resume", run.id, *which]
    match suspended.awaits:
        case "time" | "rate":
            return [
                where,
                f"`{command_line(db, 'worker')}` must be running to wake it, then or later.",
                f"To end the wait now: {command_line(db, *resume, '--now')}",
            ]
        case "callback":
            return [
                where,
                f"`{command_line(db, 'serve')}` must be running for its resume URL to answer.",
                f"To answer from here: {command_line(db, *resume, '--data', '{}')}",
            ]
        case "child":
            child = run.state.step_of(suspended).child or ""
            return [where, f"To see what that waits for: {command_line(db, 'show', child)}"]


def _held(run: StoredRun, reason: reasons.HoldReason, db: str) -> list[str]:
    match reason:
        case reasons.WorkflowPaused():
            remedy = f"To go on: {command_line(db, 'unpause', run.identity.workflow)}"
        case reasons.Queued() | reasons.Suspected():
            remedy = f"`{command_line(db, 'worker')}` takes it up when its turn comes."
        case reasons.CallsInDoubt() | reasons.RequestChanged():
            release = command_line(db, "release", run.id)
            node = run.state.step_in_hold(reason).node
            remedy = (
                f"See {command_line(db, 'why', run.id, node)}, and look on the "
                f"other side. If it was done: {release} --arrived. To send it: {release}"
            )
        case reasons.Unavailable() if reason.missing == str(KeyNeeded()):
            remedy = f"Give it with --key-file, after: {command_line(db, 'release', run.id)}"
        case reasons.Unavailable():
            resume = command_line(db, "resume", run.id, "--app", "MODULE")
            remedy = f"A worker that has it takes the run up. To go on from here: {resume}"
        case _:
            remedy = f"To let it go on: {command_line(db, 'release', run.id)}"
    return [f"Run {run.id}: held, because {why_run_is_held(reason)}", remedy]


def result_of(run: StoredRun, task: Task) -> list[JsonObject]:
    """The items of the task's first output that has any."""
    batch = next((batch for batch in task.outputs if batch.count), task.output(0))
    return [item.json for item in run.payloads.items(batch)]
