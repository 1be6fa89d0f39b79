"""What the commands that read a log say of runs whose branches ran in parallel."""

import json
from random import Random

import pytest

from stepfold.audit.diff import Pairing
from stepfold.audit.steps import history
from stepfold.audit.trace import trace
from stepfold.audit.views.log import Log, SnapshotCache
from stepfold.audit.views.moment import moment
from stepfold.audit.views.node_run import node_run
from stepfold.audit.why import why
from stepfold.engine.events import TaskRecorded
from stepfold.runs.run import StoredRun
from support import node, run
from support.audit import after, faults, read_out, told, unread
from support.branches import branches, played, side_by_side
from support.graphs import ITEMS, condition, failing, merge, random_workflow, wait

FAILS_EARLY = branches(
    [wait("Pause", 1, "days"), failing("Bad"), node("Never")],
    ["Start > Pause", "Start > Bad", "Start > Never"],
)


def test_why_says_what_holds_a_node_back(db):
    waiting = played(db, side_by_side())
    answer = told(db, waiting, "Reader")
    assert answer[2] == (
        "It has been held back since step 3, because it reads Price, which may come first, "
        "after Long."
    )
    assert answer[-2].startswith("Step 2 is open, where Long is waiting until")
    assert answer[-1].startswith("Step 3 is open, where Short is waiting until")
    assert told(db, waiting, "Merge")[1:3] == [
        "It is waiting for input 1.",
        "The 1 item from Quick came to its input 2 early, and must wait, because Long, on an "
        "earlier branch, may yet feed it.",
    ]


def test_why_says_when_a_node_went_on_and_what_was_open_beside_it(db):
    ended = played(db, side_by_side(), days=3)
    assert told(db, ended, "Reader")[2:4] == [
        "It was held back from step 3 on, because it reads Price, which might come first, "
        "after Long.",
        "It went on at step 6, after 3 d, once Price had ended (step 5).",
    ]
    assert told(db, ended, "Quick")[2] == (
        "It began while Long (step 2) and Short (step 3) were still open, since branches may "
        "run in parallel."
    )
    assert told(db, ended, "Long", step=2)[:2] == [
        "Long ran at step 2, and gave 1 item.",
        "It waited, and was woken by its timer.",
    ]
    assert told(db, ended, "Long", step=3)[0].startswith("Long is waiting at step 2 until")


def test_why_knows_which_of_a_nodes_runs_was_held_back(db):
    links = ["Start > Pause", "Pause > Log", "Start > Log"]
    ended = played(db, branches([wait("Pause", 1, "days"), node("Log")], links), days=1)
    assert "held back" not in " ".join(told(db, ended, "Log", step=3))
    assert told(db, ended, "Log", step=4)[3] == (
        "It went on at step 4, after 24 h, once another run of it had ended (step 3)."
    )


def test_why_tells_of_a_failure_that_waits_its_turn(db):
    ended, waiting = played(db, FAILS_EARLY, days=1), played(db, FAILS_EARLY)
    answer = told(db, waiting, "Bad")
    assert answer[0] == "Bad failed at step 3, but that waits its turn: refused."
    assert "Its result waits to be recorded, because Pause comes first in n8n's order." in answer
    assert "Note: Bad failed at step 3, but" in read_out(db, "show", waiting.id)
    assert told(db, ended, "Bad")[0] == "Bad failed at step 3: refused."
    assert told(db, ended, "Never")[2] == (
        "It was held back from step 3 on, because Bad had failed on an earlier branch."
    )


def test_why_tells_of_a_join_that_was_released_early(db):
    nodes = [wait("Pause", 1, "days"), condition("Filter", "is_none", "filter"), merge("Merge")]
    links = ["Start > Pause", "Start > Merge:0", "Start > Filter", "Filter > Merge:1"]
    assert told(db, played(db, branches(nodes, links)), "Merge")[2] == (
        "It did not wait longer for input 2, because none of the branches that were still under "
        "way could feed it."
    )


def test_a_step_has_its_own_events_and_data_though_others_began_before_it_ended(db):
    ended = played(db, side_by_side(), days=3)
    lines = read_out(db, "history", ended.id, "--step", 2, "--json").splitlines()
    assert [(each["type"], each["node"]) for each in map(json.loads, lines)][-3:] == [
        ("RunResumed", "Long"),
        ("TaskRecorded", "Long"),
        ("NodeEnqueued", "Price"),
    ]
    replayed = read_out(db, "replay", ended.id, "--step", 2)
    assert "Long is waiting at step 2" in replayed
    assert "Step 2 ended after step 4 had begun.\nLong gave:" in replayed


def test_a_retry_copies_the_steps_that_had_ended_and_takes_the_failed_one_again(db):
    failed = played(db, FAILS_EARLY, days=1)
    retried = after(db, lambda runtime: runtime.repairs.retry(failed.id, "Ops"))
    assert told(db, retried, "Pause")[1].startswith("That step is a copy from run")
    answer = told(db, retried, "Bad")
    assert answer[1] == f"Run {failed.id} had come this far, and Ops took it up from here."
    assert "had to wait to be recorded" not in " ".join(answer)


def test_an_exported_run_keeps_its_open_steps_and_early_items(db, tmp_path):
    waiting, other = played(db, side_by_side()), tmp_path / "other.db"
    read_out(db, "export", waiting.id, "-o", tmp_path / "run.json")
    read_out(other, "import", tmp_path / "run.json")
    shown = json.loads(read_out(other, "show", waiting.id, "--json"))
    assert [(each["node"], each["step"]) for each in shown["openSteps"]] == [
        ("Long", 2),
        ("Short", 3),
    ]
    assert [(each["node"], len(each["data"])) for each in shown["deferredInputs"]] == [("Merge", 1)]
    assert faults(other) == []


def test_diff_ignores_the_order_of_branches_but_not_a_node_that_ran_in_only_one(db):
    narrow, wide = (played(db, side_by_side(width), days=4) for width in (1, 8))
    assert narrow.order != wide.order
    assert "the same in nodes and data, over 7 steps" in read_out(db, "diff", narrow.id, wide.id)
    said = read_out(db, "diff", wide.id, played(db, side_by_side(1)).id)
    assert "The runs part at step 2, in how the node ended." in said
    nodes = [wait("Pause", 1, "days"), failing("Bad"), node("Beside")]
    links = ["Start > Pause", "Pause > Bad", "Start > Beside"]
    narrow, wide = (played(db, branches(nodes, links, width), days=1) for width in (1, 8))
    assert "in which nodes ran" in read_out(db, "diff", narrow.id, wide.id)


@pytest.mark.parametrize("seed", range(8))
def test_every_reader_copes_with_a_random_run_at_every_step(db, seed):
    random, may_fail = Random(seed), seed % 2 == 1
    pauses = [lambda name: wait(name, random.randint(1, 30), "seconds")] * 4
    narrow = random_workflow(random, pauses, may_fail=may_fail, reach=8)
    wide = narrow | {"settings": narrow["settings"] | {"maxParallel": random.choice([2, 8])}}
    in_order, ran = (run(each, ITEMS, db=db, max_steps=40) for each in (narrow, wide))
    with unread(db, ran) as whole, unread(db, in_order) as other:
        store = whole.store

        def anew():
            return StoredRun(store, whole.identity)

        recorded = [each for each in history(whole) if isinstance(each.event, TaskRecorded)]
        tasks = [(task.step, task.node) for task in whole.all_tasks()]
        assert sorted((each.step, each.event.node) for each in recorded) == tasks
        ends = (line for line in trace(anew(), None) if line.verb in ("ran", "failed"))
        assert sorted((line.step, line.node) for line in ends) == tasks
        if ran.status == in_order.status == "success":
            assert Pairing(other, anew()).difference().parting is None

        log = Log(store, store.run(ran.id), SnapshotCache())
        for step in (None, *random.sample(range(ran.state.pops), min(3, ran.state.pops))):
            for each in moment(log, step).open:
                assert node_run(log, each.node, step, 0, 1).step == each.step
            for name in whole.workflow.nodes:
                assert len(why(anew(), name, step).sentences) >= 2
