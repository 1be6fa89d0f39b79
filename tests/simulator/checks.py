"""What must be true once a simulation is over."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import msgspec

from stepfold.audit.verify import verify
from stepfold.engine import events as e
from stepfold.engine.reasons import NodeFailed
from stepfold.runs.run import StoredRun
from stepfold.scheduler.shared.state import shared_scope
from support import Finished

from .workload import TICK_S
from .world import Place


class Examined(Finished):
    """All that is needed of a run, read before it can be pruned."""

    def __init__(self, store, row):
        super().__init__(store, row.identity.id)
        self.identity = row.identity
        self.faults = verify(store, self.id).faults
        self.copied = max((entry.seq for entry in self.of_type(e.RunForked)), default=0)
        """How many of its events it has from the run of which it is a retry or a fork."""
        run = StoredRun(store, row.identity)
        self.is_edited = "Added" in run.workflow_version(self.state.workflow).nodes
        self.answers = [
            (f"{place.node} {place.run_index}", run.payloads.items(event.items)[0].json["answers"])
            for _, event, place in self.placed(e.RunResumed)
            if event.by == "callback" and not event.step
        ]
        """Each wait that a callback has ended, and the wait for which that callback was sent."""

    def placed(self, *kinds):
        """The events of those kinds, each with its `seq` and, if it names a node, its place.

        For a step of a body, the number of its request stands for the run index.
        """
        run_indexes = {}
        for entry in self.entries:
            if isinstance(event := entry.event, e.NodePopped):
                run_indexes[event.node] = event.run_index
            elif isinstance(event, e.StepRequested):
                run_indexes[event.step] = event.repeats or event.step
            if isinstance(event, kinds):
                node, item = getattr(event, "node", None), getattr(event, "item", 0)
                yield (
                    entry.seq,
                    event,
                    node and Place.of(self, node, run_indexes[_step(event)], item),
                )

    def of_type(self, *kinds):
        return [entry for entry in self.entries if isinstance(entry.event, kinds)]

    @property
    def data(self):
        return {
            node: [(task["source"], task.get("data"), "error" in task) for task in tasks]
            for node, tasks in self.tasks.items()
        }


def _step(event):
    return event.step or event.node


def check_any(simulation):
    """What holds for every kind of workflow."""
    assert not simulation.surprises, simulation.surprises
    runs = simulation.examined
    for run in runs.values():
        assert run.faults == [], f"{run.id} does not verify: {run.faults}"
        _calls_are_not_repeated(run)
        if run.id not in simulation.lost_answers:
            _no_call_is_abandoned(run)
        _waits_end_once_and_never_early(run)
        _no_retry_comes_early(run)
        _children_start_once(run, runs)
    _nothing_acknowledged_is_lost(simulation, runs)
    _every_call_was_logged(simulation, runs)


def check(simulation):
    check_any(simulation)
    runs = simulation.examined
    for run in runs.values():
        _the_error_workflow_starts_once(run, runs)
        _each_wait_gets_its_own_answer(run)
    for run_id in simulation.canceled:
        assert runs[run_id].status == "canceled", f"{run_id} has ignored a cancel"
    _no_effect_is_had_twice(simulation.world, runs)
    _each_tick_has_one_run(runs)
    _shared_state_changes_once(simulation, runs)


def _nothing_acknowledged_is_lost(simulation, runs):
    for run_id, entry in simulation.entries:
        assert run_id in runs, f"{run_id} is lost"
        assert runs[run_id].entries[entry.seq - 1] == entry, f"{run_id} has lost {entry}"
    for key, given in simulation.started.items():
        stored = {
            run.id for run in runs.values() if run.identity.key == key and not run.identity.origin
        }
        assert len(given) == 1 and given == stored, f"the key {key} has the runs {stored}"
    for run_id, name in simulation.callbacks:
        answers = runs[run_id].of_type(e.CallbackAccepted, e.CallbackRefused)
        heard = {getattr(each.event.callback, "id", each.event.callback) for each in answers}
        assert name in heard or runs[run_id].status == "canceled", f"callback {name} is lost"


def _calls_are_not_repeated(run):
    succeeded = set()
    for _, event, place in run.placed(e.CallStarted, e.CallFinished):
        call = (place, event.ordinal)
        assert call not in succeeded, f"{run.id} repeats a call that had succeeded: {event}"
        if getattr(event, "result", None) == "succeeded":
            succeeded.add(call)


def _no_call_is_abandoned(run):
    """A call is started again only after its end, or after the run was out of its owner's hands."""
    in_flight = set()
    ends, breaks = (e.CallFinished, e.CallChecked), (e.RunRecovered, e.RunReleased)
    for seq, event, place in run.placed(e.CallStarted, *ends, *breaks):
        if seq <= run.copied or isinstance(event, breaks):
            in_flight.clear()
        elif isinstance(event, ends):
            in_flight.discard((place, event.ordinal))
        else:
            assert (place, event.ordinal) not in in_flight, f"{run.id} had abandoned {event}"
            in_flight.add((place, event.ordinal))


def _every_call_was_logged(simulation, runs):
    logged = Counter(
        (run.id, entry.event.key) for run in runs.values() for entry in run.of_type(e.CallStarted)
    )
    assert not simulation.world.arrivals - logged, "more calls arrived than were logged"


def _no_effect_is_had_twice(world, runs):
    """Only a mail that was in doubt may go again. A call that is told it succeeded has acted."""
    resent, succeeded, inherited = Counter(), set(), set()
    for run in runs.values():
        started = {}
        for seq, event, place in run.placed(e.CallStarted, e.CallFinished):
            if isinstance(event, e.CallStarted):
                started[place] = event
            if seq <= run.copied or started[place].child:
                continue
            if isinstance(event, e.CallStarted):
                resent[place] += (event.kind, event.again) == ("mail", "in doubt")
            elif event.result == "succeeded":
                succeeded.add(place)
        if run.state.private_to:
            inherited |= {place for seq, _, place in run.placed(e.CallStarted) if seq <= run.copied}
    effects = sum(world.effects.values(), Counter())
    # A call that a fork has found in doubt has its origin's key, so it acts for just one of them.
    shared = {replace(place, fork=None) for place in inherited & effects.keys()}
    succeeded = {
        place for place in succeeded - inherited if replace(place, fork=None) not in shared
    }
    twice = {place: count for place, count in effects.items() if count > 1 + resent[place]}
    assert not twice, f"effects were had again: {twice}"
    assert not succeeded - effects.keys(), f"these had no effect: {succeeded - effects.keys()}"


def _waits_end_once_and_never_early(run):
    waits = {}
    for entry in run.of_type(e.RunSuspended, e.RunResumed, e.RunForked):
        match event := entry.event:
            case e.RunForked():  # a sub-workflow is called again
                waits = {node: each for node, each in waits.items() if each.awaits != "child"}
            case e.RunSuspended():
                assert waits.setdefault(_step(event), event) is event, f"{run.id} waits twice"
            case e.RunResumed():
                suspended = waits.pop(_step(event), None)
                assert suspended, f"{run.id} woke twice: {entry}"
                is_early = event.by == "timer" and entry.at < suspended.until
                assert not is_early, f"{run.id} woke early: {entry}"


def _no_retry_comes_early(run):
    due = {}
    for entry in run.of_type(e.AttemptFailed, e.AttemptStarted, e.RunForked):
        match event := entry.event:
            case e.RunForked():
                due.clear()
            case e.AttemptFailed():
                due[_step(event)] = event.retry_at
            case e.AttemptStarted():
                assert entry.at >= due.pop(_step(event), 0), f"{run.id} retried early"


def _each_wait_gets_its_own_answer(run):
    for wait, meant_for in run.answers:
        assert wait == meant_for, f"{wait} of {run.id} took the answer for {meant_for}"


def _children_start_once(run, runs):
    started = [each for each in runs.values() if each.identity.parent == run.id]
    children = sorted(each.id for each in started if each.identity.mode != "error")
    assert children == sorted(run.state.children), f"{run.id} has other children than it logged"


def _the_error_workflow_starts_once(run, runs):
    started = [each for each in runs.values() if each.identity.parent == run.id]
    handlers = sum(each.identity.mode == "error" for each in started)
    has_failed = run.status == "error" and run.identity.workflow == "main"
    assert handlers == has_failed, f"{run.id} has started {handlers} error workflows"


def _each_tick_has_one_run(runs):
    ticks = sorted(run.state.start.tick.due for run in runs.values() if run.state.start.tick)
    gaps = {later - earlier for earlier, later in pairwise(ticks)}
    assert gaps <= {TICK_S * 1000}, f"ticks are doubled or missing: {ticks}"


def _shared_state_changes_once(simulation, runs):
    nodes = simulation.workload.versions[0]["nodes"]
    counters = {node["name"] for node in nodes if node["type"] == "probe.Count"}
    counted = set()
    for run in runs.values():
        if run.identity.workflow == "main" and not run.state.private_to:
            results = run.placed(e.TaskRecorded, e.ResultDeferred)
            counted |= {place for _, _, place in results if place.node in counters}
    record = simulation.store.record(shared_scope("main"), "count")
    assert (msgspec.json.decode(record.value) if record else 0) == len(counted), "miscounted"


def compare(simulation, references):
    """Each node gets the items that it gets without faults, and in n8n's order."""
    runs = simulation.examined
    expected = {run.is_edited: run for run in references if run.identity.workflow == "main"}
    disturbed = simulation.world.disturbed
    disturbed = disturbed | {runs[each].identity.parent for each in disturbed}
    # A retry or a fork gives a call that has failed more tries, and needs the children of old.
    has_failures = any(
        entry.event.result != "succeeded"
        for run in references
        for entry in run.of_type(e.CallFinished)
    )
    are_repairs_alike = not (disturbed or has_failures or simulation.has_pruned)
    for run in runs.values():
        is_alike = are_repairs_alike if run.copied else run.id not in disturbed
        if run.identity.workflow == "main" and run.status != "canceled" and is_alike:
            _is_like(run, expected[run.is_edited], simulation.workload.width)


def _is_like(run, reference, width):
    data, expected = run.data, reference.data
    if width == 1:
        assert run.order == reference.order, f"{run.id} has another order"
    elif isinstance(reference.state.finished.reason, NodeFailed):  # later branches may have begun
        data = {node: data.get(node, [])[: len(tasks)] for node, tasks in expected.items()}
    assert data == expected, f"{run.id} has other data"
    ends = [(each.status, each.state.node) for each in (run, reference)]
    assert ends[0] == ends[1], f"{run.id} has another end: {ends}"
