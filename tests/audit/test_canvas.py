"""What is drawn besides the nodes: sticky notes, and the names of outputs."""

from contextlib import closing

from stepfold.audit.views.canvas import canvas
from stepfold.audit.views.log import Log, SnapshotCache
from stepfold.store import open_store
from support import chain, node, run
from support.audit import erase, read_out, sql, told
from support.canvases import note, routing


def drawn(db, run_id):
    with closing(open_store(str(db), "read")) as store:
        return canvas(Log(store, store.run(run_id), SnapshotCache()), None)


def with_notes(*notes):
    document = chain(node("A"), id="noted")
    return document | {"nodes": [*document["nodes"], *notes]}


def test_notes_are_no_part_of_a_version_and_are_erased_with_it(db):
    bare = run(with_notes(), db=db)
    noted = run(with_notes(note("Hello", color="#fa0"), note("Bad", width="wide")), db=db)
    assert noted.state.workflow == bare.state.workflow
    assert [(each.text, each.color) for each in drawn(db, noted.id).notes] == [("Hello", 1)]
    erase(db, bare)
    erase(db, noted)
    assert drawn(db, noted.id).notes == []
    assert sql(db, "select * from records where scope = 'sticky notes'") == []


def test_deploying_other_notes_makes_no_version_and_they_outlast_a_deactivation(stepfold):
    for text in ("First", "Second"):
        (report,) = stepfold.json("deploy", stepfold.file(with_notes(note(text))))["workflows"]
        assert (report["version"], report["changes"]) == (1, [])
    stepfold("deactivate", "noted")
    kept = sql(stepfold.db, "select value from records where scope = 'sticky notes'")
    assert [b"Second" in value for (value,) in kept] == [True, True]


def test_the_outputs_of_a_switch_have_their_names_everywhere(db):
    ran = run(routing("Express", "={{ 1 }}"), [{"to": 0}, {"to": 2}], db=db)
    assert drawn(db, ran.id).nodes[1].outputs == ["Express", "output 2", "Fallback"]
    assert told(db, ran, "Route")[0] == (
        "Route ran at step 2, and sent 1 item to the Express output "
        "and 1 item to the Fallback output."
    )
    history = read_out(db, "history", "last")
    assert ": 1 to Express and 1 to Fallback" in history
    assert "with 1 item from Route (Express)" in history
    ran = run(routing("Express", "Post"), [{"to": 0}], db=db)
    assert "the Post output of Route" in told(db, ran, "Way 1")[1]
    assert "the Post output of Route is empty" in read_out(db, "history", "last")
