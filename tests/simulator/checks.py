"""What must be true once a simulation is over."""

from collections import Counter
from itertools import pairwise

import msgspec

from stepfold.audit.verify import verify
from stepfold.engine import events as e
from stepfold.runs.payloads import Payloads
from stepfold.scheduler.shared.state import shared_scope
from support import Finished

from .workload import TICK_S


class Examined(Finished):
    """All that is needed of a run, read before it can be pruned."""

    def __init__(self, store, row):
        super().__init__(store, row.identity.id)
        self.identity = row.identity
        self.faults = verify(store, self.id).faults
        self.answers = list(self._answers(Payloads(store, row.identity)))

    def _answers(self, payloads):
        """Each wait that a callback has ended, and the wait for which that callback was sent."""
        for entry in self.entries:
            match event := entry.event:
                case e.NodePopped():
                    wait = f"{event.node} {event.run_index}"
                case e.RunResumed(by="callback"):
                    yield wait, payloads.items(event.items)[0].json["answers"]

    def of_type(self, *kinds):
        return [entry for entry in self.entries if isinstance(entry.event, kinds)]

    @property
    def data(self):
        return self.status, {
            node: [(t["executionIndex"], t["source"], t.get("data"), "error" in t) for t in tasks]
            for node, tasks in self.tasks.items()
        }


def check(simulation, reference):
    assert not simulation.surprises, simulation.surprises
    runs = simulation.examined
    for run in runs.values():
        assert run.faults == [], f"{run.id} does not verify: {run.faults}"
        _calls_are_not_repeated(run)
        _waits_end_once_and_never_early(run)
        _others_start_once(run, runs)
        _each_wait_gets_its_own_answer(run)
    _nothing_acknowledged_is_lost(simulation, runs)
    _every_call_was_logged(simulation, runs)
    _no_effect_is_had_twice(simulation.world, runs)
    _each_tick_has_one_run(runs)
    _shared_state_changes_once(simulation, runs)
    _data_is_as_without_faults(runs, reference.examined, simulation.world.disturbed)


def _nothing_acknowledged_is_lost(simulation, runs):
    for run_id, entry in simulation.entries:
        assert runs[run_id].entries[entry.seq - 1] == entry, f"{run_id} has lost {entry}"
    for key, given in simulation.started.items():
        stored = {run.id for run in runs.values() if run.identity.key == key}
        assert len(given) == 1 and given == stored, f"the key {key} has the runs {stored}"
    for run_id in simulation.canceled:
        assert runs[run_id].status == "canceled", f"{run_id} has ignored a cancel"
    for run_id, name in simulation.callbacks:
        answers = runs[run_id].of_type(e.CallbackAccepted, e.CallbackRefused)
        heard = {getattr(each.event.callback, "id", each.event.callback) for each in answers}
        assert name in heard or runs[run_id].status == "canceled", f"callback {name} is lost"


def _calls_are_not_repeated(run):
    succeeded = set()
    for entry in run.of_type(e.CallStarted, e.CallFinished):
        call = (entry.step, entry.event.item, entry.event.ordinal)
        assert call not in succeeded, f"{run.id} repeats a call that had succeeded: {entry}"
        if getattr(entry.event, "result", None) == "succeeded":
            succeeded.add(call)


def _every_call_was_logged(simulation, runs):
    logged = Counter(
        (run.id, entry.event.key) for run in runs.values() for entry in run.of_type(e.CallStarted)
    )
    assert not simulation.world.arrivals - logged, "more calls arrived than were logged"


def _no_effect_is_had_twice(world, runs):
    """Only a mail that was in doubt may go again. A call that is told it succeeded has acted."""
    resent, succeeded = Counter(), set()
    for run in runs.values():
        for entry in run.entries:
            match event := entry.event:
                case e.NodePopped():
                    node = (run.id, event.node, event.run_index)
                case e.CallStarted():
                    is_of_a_child = event.child is not None
                    resent[(*node, event.item)] += (event.kind, event.again) == ("mail", "in doubt")
                case e.CallFinished(result="succeeded") if not is_of_a_child:
                    succeeded.add((*node, event.item))
    effects = sum(world.effects.values(), Counter())
    twice = {place: count for place, count in effects.items() if count > 1 + resent[place]}
    assert not twice, f"effects were had again: {twice}"
    assert not succeeded - effects.keys(), f"these had no effect: {succeeded - effects.keys()}"


def _waits_end_once_and_never_early(run):
    waits = run.of_type(e.RunSuspended, e.RunResumed)
    for suspended, resumed in zip(waits[::2], waits[1::2], strict=False):
        assert (type(suspended.event), type(resumed.event)) == (e.RunSuspended, e.RunResumed)
        is_early = resumed.event.by == "timer" and resumed.at < suspended.event.until
        assert not is_early, f"{run.id} woke early: {resumed}"
    for failed, started in pairwise(run.of_type(e.AttemptFailed, e.AttemptStarted)):
        assert started.at >= getattr(failed.event, "retry_at", 0), f"{run.id} retried early"


def _each_wait_gets_its_own_answer(run):
    for wait, meant_for in run.answers:
        assert wait == meant_for, f"{wait} of {run.id} took the answer for {meant_for}"


def _others_start_once(run, runs):
    started = [each for each in runs.values() if each.identity.parent == run.id]
    children = sorted(each.id for each in started if each.identity.mode == "integrated")
    assert children == sorted(run.state.children), f"{run.id} has other children than it logged"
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
    main = [run for run in runs.values() if run.identity.workflow == "main"]
    counted = sum(name in counters for run in main for name in run.order)
    record = simulation.store.record(shared_scope("main"), "count")
    assert (msgspec.json.decode(record.value) if record else 0) == counted


def _data_is_as_without_faults(runs, references, disturbed):
    expected = {run.state.workflow: run.data for run in references.values()}
    disturbed = disturbed | {runs[each].identity.parent for each in disturbed}
    for run in runs.values():
        if run.identity.workflow == "main" and run.status != "canceled" and run.id not in disturbed:
            assert run.data == expected[run.state.workflow], f"{run.id} has other data"
