from contextlib import closing

import pytest
from msgspec import UNSET

from stepfold.audit.changes import MAX_CHANGES, ValueChange
from stepfold.audit.diff import Pairing
from stepfold.runs.run import StoredRun
from stepfold.store import open_store
from support import chain, node, run, setter, workflow
from support.audit import erase, read_out
from support.graphs import ITEMS, condition, failing, wait


def between(db, a, b):
    with closing(open_store(str(db), "read")) as store:
        runs = (StoredRun(store, store.run(each.id).identity) for each in (a, b))
        return Pairing(*runs).difference()


def to_file(text):
    options = {"operation": "toText", "sourceProperty": "text"}
    return chain(setter("Text", {"text": text}), node("File", "convertToFile", 1.1, options))


@pytest.mark.parametrize("document", [chain(condition("If", "is_odd")), to_file("same")])
def test_runs_with_the_same_data_are_the_same_though_their_digests_differ(db, document):
    difference = between(db, run(document, ITEMS, db=db), run(document, ITEMS, db=db))
    assert (difference.parting, difference.same_steps) == (None, len(document["nodes"]))


def test_a_node_moved_on_the_canvas_parts_the_runs_in_order(db):
    def forked(y):
        nodes = [node("A", position=[0, y]), node("B", position=[0, 100])]
        return run(workflow(nodes, ["Start > A", "Start > B"]), db=db)

    parting = between(db, forked(0), forked(200)).parting
    assert (parting.step, parting.kind, parting.nodes) == (2, "order", ("A", "B"))
    assert parting.edits == [ValueChange("A.position[1]", 0, 200)]


def test_values_that_differ_are_named_by_path(db):
    a = run(chain(node("A")), [{"same": 1, "deep": [{"x": 1}], "flag": 1, "gone": None}], db=db)
    b = run(chain(node("A")), [{"same": 1.0, "deep": [{"x": 2}], "flag": True}, {}], db=db)
    parting = between(db, a, b).parting
    assert (parting.step, parting.kind) == (1, "data")
    assert parting.changes == [
        ValueChange("number of items", 1, 2),
        ValueChange("item 0.deep[0].x", 1, 2),
        ValueChange("item 0.flag", 1, True),
        ValueChange("item 0.gone", None, UNSET),
        ValueChange("item 1", UNSET, {}),
    ]


def test_another_connection_parts_them_in_input(db):
    def fed_by(output):
        nodes = [condition("If", "is_odd"), node("A")]
        return run(workflow(nodes, ["Start > If", f"If:{output} > A"]), ITEMS, db=db)

    parting = between(db, fed_by(0), fed_by(1)).parting
    assert (parting.step, parting.kind) == (3, "input")
    assert parting.b == "A got 2 items from the false output of If (step 2)"


def test_a_failure_a_wait_and_an_early_end_part_them(db):
    good, longer = run(chain(node("A")), db=db), run(chain(node("A"), node("B")), db=db)
    failed, waiting = run(chain(failing("A")), db=db), run(chain(wait("A", 1, "days")), db=db)
    assert between(db, good, failed).parting.b == "A failed: refused"
    assert between(db, good, waiting).parting.kind == "outcome"
    assert between(db, good, longer).parting.a.startswith("the run ended as success after 2 steps")
    cut_short = run(chain(node("A"), node("B")), db=db, max_steps=2)
    assert between(db, good, cut_short).parting.kind == "end"


def test_the_command_shows_a_bounded_list_and_says_when_data_is_erased(db):
    a, b = (run(chain(node("A")), [{"n": n + shift} for n in range(50)], db=db) for shift in (0, 1))
    lines = read_out(db, "diff", a.id, b.id).splitlines()
    assert lines[0] == "The runs part at step 1, in what the node gave."
    assert lines[4:] == [f"  item {n}.n: {n} in A, {n + 1} in B" for n in range(MAX_CHANGES)] + [
        "  and more"
    ]
    erase(db, a)
    assert read_out(db, "diff", a.id, b.id).splitlines() == [
        "The runs are the same in order and numbers of items, over 2 steps.",
        "The items themselves were not compared, since a run has been erased.",
    ]


def test_a_difference_is_a_failure_only_for_a_script_that_asks(db):
    a, b, same = (run(chain(node("A")), [{"n": n}], db=db).id for n in (1, 2, 1))
    read_out(db, "diff", a, b, status=0)
    read_out(db, "diff", a, same, "--exit-code", status=0)
    assert "part at step 1" in read_out(db, "diff", a, b, "--exit-code", status=1)
    assert '"parting": {' in read_out(db, "diff", a, b, "--exit-code", "--json", status=1)
