from contextlib import closing
from copy import deepcopy
from dataclasses import fields
from random import Random
from typing import get_args

import pytest

from stepfold.engine import events as e
from stepfold.engine import reasons
from stepfold.engine.fold import EFFECTS, fold
from stepfold.engine.lifecycle import STEP_EVENTS, IllegalEvent
from stepfold.engine.state import RunState
from stepfold.runs.run import StoredRun
from stepfold.scheduler.drive import live_run
from stepfold.store import open_store
from support import run
from support.graphs import ITEMS, random_workflow

SEEDS = 60


def comparable(state):
    values = {field.name: getattr(state, field.name) for field in fields(state)}
    return deepcopy(values | {"waiting": [(n, vars(slots)) for n, slots in state.waiting.items()]})


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_folded_state_at_each_step_is_what_the_live_run_had(seed, tmp_path, monkeypatch):
    live = {}

    def watched_fold(state, event, at):
        fold(state, event, at)
        live[state.step] = comparable(state)

    monkeypatch.setattr(live_run, "fold", watched_fold)
    finished = run(random_workflow(Random(seed)), ITEMS, db=tmp_path / "test.db")

    assert finished.status in ("success", "error")
    with closing(open_store(str(tmp_path / "test.db"), "read")) as store:
        identity = store.run(finished.id).identity
        for step, state in live.items():
            assert comparable(StoredRun(store, identity).replay(step).state) == state


def test_random_workflows_reach_every_rule_of_the_waiting_area():
    runs = [run(random_workflow(Random(seed)), ITEMS) for seed in range(SEEDS)]
    seen = {type(getattr(event, "reason", None)) for each in runs for event in each.events}
    assert seen >= {
        reasons.JoinComplete,
        reasons.NothingElseToRun,
        reasons.AncestorWaiting,
        reasons.AncestorChased,
        reasons.OutputEmpty,
    }


def test_every_event_has_an_effect():
    assert set(get_args(e.Event)) == set(EFFECTS) > STEP_EVENTS


def test_an_event_out_of_place_names_itself_and_the_phase():
    with pytest.raises(IllegalEvent, match="NodePopped cannot happen while a run is not started"):
        fold(RunState(), e.NodePopped("A", 0), 0)
