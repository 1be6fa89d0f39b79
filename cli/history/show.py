"""`show`, `history` and `replay`. They run nothing and write nothing."""

import click

from ...audit import steps
from ...audit.listing import is_about, listed_entry
from ...audit.model_calls import lines_of, recorded_with, usage_of
from ...audit.phrases import clock_time, counts, duration
from ...audit.python_steps import bodies_of, exception_in, role_of, traceback_of
from ...audit.trace import stack_text, trace, waiting_counts, waiting_text
from ...audit.unfinished import branches_of, doing, error_text, is_parallel, some_open
from ...audit.words import describe
from ...engine.data import Task
from ...engine.events import Entry
from ...nodes.builtin.functions import is_built
from ...nodes.sdk.moments import to_datetime
from ...runs.run import StoredRun
from ..options import common, run_argument
from ..report import print_data, print_execution, result_of, status_lines
from ..terminal import print_json, print_table, say, say_quoted
from .opening import opened_run


@click.command()
@run_argument
@click.option("--graph", is_flag=True, help="Print a Mermaid flowchart with the path taken.")
@common
def show(run_name: str, graph: bool, db: str, as_json: bool) -> None:
    """Show a run's steps, and its output or error.

    To see what one step gave, use `replay RUN --step N`.
    """
    with opened_run(db, run_name) as run:
        run.replay()
        if graph:
            _print_graph(run, as_json)
            return
        if as_json:
            models = [each.as_json() for each in usage_of(run)]
            print_execution(run, {"modelUsage": models} if models else {})
            return
        say(
            f"{run.identity.workflow_name}, started {clock_time(run.state.started_at)} ({run.mode})"
        )
        say()
        if run.state.requested or is_built(run.graph):
            from .python_run import print_steps  # it needs much of `why`, which loads slowly

            print_steps(StoredRun(run.store, run.identity))
        else:
            rows = (_task_cells(run, task) for task in run.all_tasks())
            print_table(("STEP", "NODE", "IN", "OUT", "TOOK", ""), rows)
        say()
        for each in usage_of(run):
            say(f"Model: {each.phrase}")
        for line, colour in status_lines(run, db):
            say(line, colour)
        if run.state.status == "success" and run.state.last_task:
            print_data(result_of(run, run.state.last_task))


def _print_graph(run: StoredRun, as_json: bool) -> None:
    from ...audit.mermaid import mermaid

    if as_json:
        print_json({"mermaid": "\n".join(mermaid(run))})
        return
    for line in mermaid(run):
        say(line)


def _task_cells(run: StoredRun, task: Task) -> list[str]:
    given = counts([fed.items for fed in task.inputs])
    printed = run.payloads.console(task.console)
    remark = f"failed: {error_text(run, task.error)}" if task.error else " | ".join(printed)[:200]
    return [str(task.step), task.node, given, counts(task.outputs), duration(task.took_ms), remark]


@click.command()
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the run ends.")
@click.option("--node", metavar="NODE", help="Only the events about this node.")
@click.option("--step", type=int, metavar="N", help="Only the events of this step.")
@common
def history(
    run_name: str, follow: bool, node: str | None, step: int | None, db: str, as_json: bool
) -> None:
    """Print every event of a run, with its reason."""
    with opened_run(db, run_name, None if follow else step) as run:
        is_known = False

        def print_news() -> bool:
            nonlocal is_known
            for entry in steps.history(run):
                is_known = is_known or node in run.graph.nodes  # in any of its versions
                if is_about(entry, node, step):
                    _print_entry(run, entry, as_json)
            may_be_requested = follow and not run.state.finished and bodies_of(run.graph)
            if node is not None and not (is_known or may_be_requested):
                run.workflow.node_named(node)
            return run.state.finished is not None

        if not print_news() and follow:
            from ...scheduler import watch_until  # the other readers start without asyncio

            watch_until(run.store, run.id, print_news)


def _print_entry(run: StoredRun, entry: Entry, as_json: bool) -> None:
    if as_json:
        print_json(listed_entry(run, entry), one_line=True)
    else:
        text = describe(run, entry)
        say(f"{to_datetime(entry.at).astimezone():%b %d %H:%M:%S}  step {entry.step:<3} {text}")
        recorded = recorded_with(run, entry.event)
        for line in lines_of(recorded) if recorded else ():
            say_quoted(line.brief, 26)
        say_quoted(traceback_of(run, exception_in(run, entry.event)), 26)


@click.command()
@run_argument
@click.option("--step", type=int, metavar="N", help="0 is the start. The default is the end.")
@click.option("--trace", "as_trace", is_flag=True, help="Print a line for each step up to it.")
@common
def replay(run_name: str, step: int | None, as_trace: bool, db: str, as_json: bool) -> None:
    """Show the stack, the waiting area and the data at a step."""
    with opened_run(db, run_name, step) as run:
        if as_trace and as_json:
            print_json(list(trace(run, step)))
        elif as_trace:
            for line in trace(run, step):
                say(str(line))
        elif as_json:
            print_execution(run.replay(step))
        else:
            _print_state(run.replay(step), step)


def _print_state(run: StoredRun, step: int | None) -> None:
    state = run.state
    say(f"Run {run.id} at step {state.pops} ({state.status})")
    if not (state.body and len(state.pending) == 1 and not state.waiting):
        say(f"stack    {stack_text([job.node for job in state.pending])}")
        say(f"waiting  {waiting_text(waiting_counts(state))}")
    if state.body and not state.finished:
        shown, rest = some_open(state.all_active)
        for each in shown:
            say(f"open     {each.node} {doing(run, each, f' at step {each.last_number}')}")
        if rest:
            say(f"         {rest}")
    for line in branches_of(run):
        say(f"branch   {line}")
    number = state.pops
    # A run ends with the task that is last in n8n's order, which need not be the last to begin.
    is_at_end = step is None and state.status in ("success", "error")
    is_at_end = is_at_end and (is_parallel(run) or state.body is not None)
    if state.requested and number and not is_at_end:
        from .python_run import print_requested

        if print_requested(StoredRun(run.store, run.identity), number):
            return
    task = state.last_task if is_at_end else _task_of_latest_step(run)
    if task is None:
        return
    if state.pops > number:
        say(f"Step {number} ended after step {state.pops} had begun.")
    if task.error:
        say(f"{task.node} failed: {error_text(run, task.error)}", "red")
        say_quoted(traceback_of(run, task.error) if role_of(run, task.node) else "")
    for index, batch in enumerate(task.outputs):
        say(f"{task.node}, output {index + 1}:" if len(task.outputs) > 1 else f"{task.node} gave:")
        print_data([item.json for item in run.payloads.items(batch)])


def _task_of_latest_step(run: StoredRun) -> Task | None:
    """It folds on while that step is open, as it may be after other steps have begun."""
    state, entries = run.state, run.unfold()
    number = state.pops
    while any(step.last_number == number for step in state.active) and next(entries, None):
        pass
    latest = (tasks[-1] for tasks in state.tasks.values())
    return next((task for task in latest if task.step == number), None)
