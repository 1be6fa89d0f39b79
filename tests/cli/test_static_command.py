"""`static`, and what `run` and `deploy` say of static data."""

import shlex

from support import chain, code

COUNT = code("Count", "return [{n: ++$getWorkflowStaticData('global').n}]")


def export(stepfold, n):
    return stepfold.file(chain(COUNT, id="sync", name="Sync", staticData={"global": {"n": n}}))


def test_run_and_deploy_say_what_they_do_with_static_data(stepfold):
    stepfold("deploy", file := export(stepfold, 100))
    assert "private copy" in stepfold("run", file).stderr
    assert "private copy" in stepfold("run", file, "--reuse", "last", "--until", "Count").stderr
    assert "private copy" not in stepfold("run", file, "--live").stderr
    assert stepfold.json("static", "show", "Sync") == {"global": {"n": 101}}

    said = stepfold("deploy", export(stepfold, 900)).stdout
    assert "static data (global) is not used" in said
    stepfold(*shlex.split(said.partition("all the same: stepfold")[2]))
    assert stepfold.json("static", "show", "sync") == {"global": {"n": 900}}


def test_one_part_is_set_and_bad_input_sets_nothing(stepfold):
    stepfold("deploy", export(stepfold, 1))
    done = stepfold.json("static", "set", "sync", "-", "--node", "Count", input='{"at": "é"}')
    assert done == {"workflow": "sync", "set": ["node:Count"]}
    assert "JSON object" in stepfold("static", "set", "sync", "[]", status=2).stderr
    assert "'Cont'" in stepfold("static", "set", "sync", "{}", "--node", "Cont", status=2).stderr
    assert "no workflow 'snyc'" in stepfold("static", "set", "snyc", "{}", status=2).stderr
    assert stepfold.json("static", "show", "sync") == {
        "global": {"n": 1},
        "node:Count": {"at": "é"},
    }
