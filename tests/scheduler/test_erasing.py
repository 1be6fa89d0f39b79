"""What an erasure reaches besides a run's own payloads, on both kinds of store."""

import json
from contextlib import closing

import pytest

from stepfold.engine.errors import Refusal
from stepfold.scheduler.repair.forking import open_fork
from stepfold.scheduler.shared.state import private_scope, trial_name
from stepfold.scheduler.upkeep.erasing.leftovers import private_names
from stepfold.store import open_store
from stepfold.store.log_format import encode_workflow
from stepfold.store.rows import Change, Write
from stepfold.store.sqlite import writing
from stepfold.store.workflows import needless
from support import chain, complete, node, plan_of, postgres, run, running, setter
from support.audit import after, erase, faults, read_out
from support.deployed import deploy
from support.graphs import wait

WHO = "ann@example.test"
CHILD = "=" + json.dumps(chain(setter("Set", {"who": "{{ $json.who }}"})), indent=1)
INLINE = chain(node("Call", "executeWorkflow", 1.2, {"source": "parameter", "workflowJson": CHILD}))


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return postgres.new_database() if request.param == "postgres" else tmp_path / "test.db"


def rows(db, table=None):
    with closing(open_store(str(db), "read")) as store:
        return [row for name, row in store.dump() if table in (None, name)]


def holds(db, text):
    return text in repr(rows(db))


def family(finished):
    return [finished.id, *finished.state.children]


def test_an_inline_workflow_loses_its_data_with_the_last_run_that_has_any(db, tmp_path):
    first, second = (run(INLINE, {"who": WHO}, db=db) for _ in range(2))
    read_out(db, "erase", *family(first))
    assert WHO in repr(rows(db, "workflows"))
    read_out(db, "erase", *family(second))
    assert not holds(db, WHO)

    child, there = family(second)[1], tmp_path / "there.db"
    read_out(db, "export", child, "-o", tmp_path / "child.json")
    read_out(there, "import", tmp_path / "child.json")
    for place in (db, there):
        for words in (["show"], ["history"], ["replay", "--trace"], ["show", "--graph"]):
            assert "Set" in read_out(place, words[0], child, *words[1:])
        assert "Set" in read_out(place, "why", child, "Set")
        assert run(INLINE, {"who": WHO}, db=place).json() == [{"who": WHO}]
        assert faults(place) == []


def test_pruning_drops_the_workflows_that_nothing_needs(db):
    def name_of(document):
        return encode_workflow(plan_of(document).program.workflow)[0]

    waits, moved = (chain(wait("Wait", 1, "days"), node(name), id="waits") for name in "AB")
    versions = [chain(node(name), id="deployed") for name in "AB"]
    waiting, needed = run(waits, db=db), {name_of(waits), name_of(moved)}

    async def prepare(runtime):
        for version in versions:
            await deploy(runtime, version)
            needed.add(runtime.services.deployments.by_id["deployed"].hash)
        await runtime.repairs.move(waiting.id, plan_of(moved).program, "me")
        return waiting.id

    after(db, prepare)
    erase(db, run(INLINE, {"who": WHO}, db=db))
    read_out(db, "prune", "--keep", 0)
    assert {name for name, _ in rows(db, "workflows")} == needed
    assert faults(db) == []


def test_a_workflow_stays_if_a_run_starts_on_it_just_before_it_is_dropped(db, monkeypatch):
    def dropping(execute):
        names = needless(execute)
        run(INLINE, {"who": WHO}, db=db)
        return names

    run(INLINE, {"who": WHO}, db=db)
    monkeypatch.setattr("stepfold.store.workflows.needless", dropping)
    read_out(db, "prune", "--keep", 0)
    assert faults(db) == []


def test_a_fork_is_refused_if_its_origin_is_erased_before_it_is_stored(db):
    origin = run(chain(node("A"), node("B")), {"who": WHO}, db=db)

    async def fork_too_late():
        async with running(db) as runtime:
            fork = open_fork(runtime.services, runtime.row(origin.id), 1, "me")
            erase(db, origin)
            await runtime.ownership.launch(fork)

    with pytest.raises(Refusal, match="has been erased"):
        complete(fork_too_late())
    assert not holds(db, WHO)


@pytest.mark.parametrize("command", [["erase", "last"], ["prune", "--keep", 0]], ids=lambda w: w[0])
def test_a_trials_private_state_goes_with_it(db, command):
    scope = private_scope(trial_name(run(chain(node("A")), db=db).id))
    with closing(open_store(str(db), "write")) as store:
        store.write([Write(changes=[Change(scope, "flow/static/global", b"1")])], 5)
        read_out(db, *command)
        assert private_names(store) == []


def test_a_run_that_is_too_large_for_one_commit_is_erased_in_several(tmp_path, monkeypatch):
    db = tmp_path / "test.db"
    monkeypatch.setattr(writing, "BYTES_PER_REMOVAL", 1)
    erase(db, run(chain(*(setter(name, {name: WHO}) for name in "ABC")), db=db))
    assert (rows(db, "payloads"), faults(db)) == ([], [])
