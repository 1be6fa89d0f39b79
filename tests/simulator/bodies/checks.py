"""What must be true once a simulation of Python workflows is over."""

from collections import Counter

from stepfold.engine import events as e
from stepfold.engine.body.state import CANCEL
from stepfold.engine.reasons import Suspected
from stepfold.runs.run import StoredRun

from ..checks import Examined, check_any
from .parts import GROUP_FAILED, SAGA_BEGUN, SAGA_DONE
from .steps import Signal
from .workload import ENDED


class ExaminedBody(Examined):
    def __init__(self, store, row):
        super().__init__(store, row)
        run, self.body = StoredRun(store, row.identity), None
        for _ in run.unfold():
            self.body = run.state.body or self.body  # the state drops it when it has ended
        payloads = run.payloads
        self.signals = {
            each.event.callback.id: Signal(**payloads.items(each.event.callback.items)[0].json)
            for each in self.of_type(e.CallbackAccepted)
        }
        """Those that it has accepted, by the id of their callbacks."""
        self.labels = {
            each.event.step: given["job"]["label"]
            for each in self.of_type(e.StepRequested)
            if each.event.kind == "function"
            and "job" in (given := payloads.items(each.event.input)[0].json)
        }
        """Those of the jobs that its `async def` has asked for, by step."""
        holds = self.of_type(e.RunHeld, e.RunReleased)
        self.ended_as_suspect = bool(holds) and isinstance(
            getattr(holds[-1].event, "reason", None), Suspected
        )
        """Such a run is canceled at once, since its code may kill the process."""


def check(simulation):
    check_any(simulation)
    runs, world = simulation.examined, simulation.world
    for run in runs.values():
        _signals_are_taken_once_by_their_waits(run)
        _a_retry_repeats_no_success(run, runs)
        if run.body and (entries := world.entries[run.id]):
            seen = _all_entries_see_the_same(run, entries)
            if not run.ended_as_suspect:
                _a_saga_undoes_what_it_began(run, seen)
                _the_body_hears_each_signal(run, seen)
                _a_cancel_ends_the_run(run, seen)
    for run_id in simulation.canceled:
        run = runs[run_id]
        assert run.status == "canceled" or run.of_type(e.CancelRequested), f"{run_id} is not told"
    for run_id, number in world.signals:
        accepted = [each.number for each in runs[run_id].signals.values()]
        assert accepted.count(number) == 1, f"{run_id} has signal {number} not once: {accepted}"
    _no_job_is_done_twice(world, runs)


def _all_entries_see_the_same(run, entries):
    """Gives the most that one has seen."""
    views = [list(each.durable(run.body)) for each in entries]
    longest = max(views, key=len)
    for view in views:
        for one, other in zip(view, longest, strict=False):
            assert one == other, f"an entry into {run.id} saw {one}, and another {other}"
    return longest


def _no_job_is_done_twice(world, runs):
    """A run and its retries do each job under one key. A fork does it anew."""
    keys = Counter()
    for run_id, job in world.done.values():
        keys[job.label, runs[run_id].state.private_to] += 1
        assert keys[job.label, runs[run_id].state.private_to] <= job.copies, f"{job} is done again"
    for run in runs.values():
        own = {each.event.key for each in run.of_type(e.CallStarted) if _is_job(each.event)}
        assert _succeeded(run) & own <= world.done.keys(), f"a call of {run.id} had no effect"


def _is_job(started):
    return started.step and started.child is None and started.node != "excuse"


def _succeeded(run):
    keys, succeeded = {}, set()
    for _, event, place in run.placed(e.CallStarted, e.CallFinished):
        if isinstance(event, e.CallStarted):
            keys[place] = event.key
        elif event.result == "succeeded":
            succeeded.add(keys[place])
    return succeeded


def _a_retry_repeats_no_success(run, runs):
    if run.identity.mode == "retry":
        made = {each.event.key for each in run.of_type(e.CallStarted) if each.seq > run.copied}
        assert not made & _succeeded(runs[run.identity.origin]), f"{run.id} repeats a success"


def _signals_are_taken_once_by_their_waits(run):
    """No wait runs out while a signal that it could take is kept."""
    kept, waits = {}, {}
    for event in run.events:
        match event:
            case e.StepRequested(kind="signal"):
                waits[event.step] = event.signal, event.repeats or event.step
            case e.CallbackAccepted():
                kept[event.callback.id] = event.callback
            case e.RunResumed() if event.step in waits:
                name, request = waits[event.step]
                fitting = [
                    each.id
                    for each in kept.values()
                    if each.signal == name and each.step in (None, request)
                ]
                oldest = next(iter(fitting), None)
                assert event.callback == oldest, f"{run.id} had {fitting} for {event}"
                kept.pop(oldest, None)


def _the_body_hears_each_signal(run, seen):
    taken = [
        run.signals[each.event.callback]
        for each in run.of_type(e.RunResumed)
        if each.event.callback
    ]
    heard = [each.what for each in seen if isinstance(each.what, Signal)]
    assert heard == taken, f"{run.id} took the signals {taken}, and its body heard {heard}"


def _a_cancel_ends_the_run(run, seen):
    """It may come too late. And asyncio's `TaskGroup` drops a cancel in favour of a failure."""
    heard = next((each.heard for each in seen if each.what == ENDED), None)
    assert heard is not None, f"no entry into {run.id} has seen its whole log"
    answers = run.body.answers[:heard]
    is_told = any(each.request == CANCEL and not each.is_void for each in answers)
    if is_told and not any(each.what == GROUP_FAILED for each in seen):
        assert run.status == "canceled", f"{run.id} has ignored a cancel"


def _a_saga_undoes_what_it_began(run, seen):
    begun = {run.labels.get(each.event.step, "") for each in run.of_type(e.CallStarted)}
    ended = (each.event for each in run.of_type(e.TaskRecorded))
    done = {run.labels.get(each.step) for each in ended if not each.error}
    sagas = {each.label: each.what for each in seen if each.what in (SAGA_BEGUN, SAGA_DONE)}
    for saga, fate in sagas.items():
        booked = {each for each in begun if each.startswith(f"{saga} ") and each[-1].isdigit()}
        undone = {each for each in booked if f"{each} undone" in done}
        expected = set() if fate == SAGA_DONE else booked
        assert undone == expected, f"{run.id} has booked {booked}, and undone {undone}"
