"""The commands that run workflows and read them back, as a user types them."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import chain, code, node, run, setter, workflow
from support.command import PATIENCE_S
from support.graphs import failing, merge, wait

DIAMOND = workflow(
    [node("Up"), node("Down", position=[0, 100]), merge("Merge")],
    ["Start > Up", "Start > Down", "Up > Merge:0", "Down > Merge:1"],
)
ESCAPE = "\x1b]0;title\x07\x9b2J"


def test_a_run_shows_its_nodes_and_then_prints_its_result(stepfold):
    file = stepfold.file(chain(setter("Greet", {"text": "=Hello, {{ $json.name }}"})))
    done = stepfold("run", file, "--input", '{"name": "Ada"}')
    assert json.loads(done.stdout) == [{"name": "Ada", "text": "Hello, Ada"}]
    assert [line.split()[:2] for line in done.stderr.splitlines()[:2]] == [
        ["✓", "Start"],
        ["✓", "Greet"],
    ]
    assert stepfold.db.stat().st_mode & 0o777 == 0o600


def test_a_run_reads_back_at_any_step(stepfold):
    run_id = run(DIAMOND, db=stepfold.db).id
    assert stepfold("replay", run_id[:12], "--trace").stdout.splitlines()[1:3] == [
        "ran Up       out 1    stack [Down]  waiting {Merge[1,·]}",
        "ran Down     out 1    stack [Merge]  waiting {}",
    ]
    state = stepfold.json("replay", "last", "--step", 2)["data"]["executionData"]
    assert [job["node"]["name"] for job in state["nodeExecutionStack"]] == ["Down"]
    assert state["waitingExecution"]["Merge"]["0"]["main"][1] is None
    lines = stepfold("history", "last", "--json", "--node", "Merge").stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines][:2] == ["InputParked", "NodeEnqueued"]
    assert "step 9 is out of range" in stepfold("replay", "last", "--step", 9, status=2).stderr


def test_a_long_wait_says_what_wakes_it_and_a_key_gives_the_same_run(stepfold):
    file = stepfold.file(chain(wait("Wait", 3, "days")))
    assert "`stepfold worker` must be running" in stepfold("run", file, "--key", "k").stderr
    again = stepfold.json("run", file, "--key", "k")
    assert (again["status"], [row["id"] for row in stepfold.json("runs")]) == (
        "waiting",
        [again["id"]],
    )
    assert stepfold.json("cancel", "last")["status"] == "canceled"
    assert stepfold.json("resume", "last", "--now", status=1)["status"] == "canceled"


def test_cancel_stops_a_node_that_runs_in_another_process(stepfold):
    process = stepfold.start("run", stepfold.file(chain(code("Spin", "while (true) {}"))))
    assert "Start" in process.stderr.readline()
    stepfold("cancel", "last")
    assert process.wait() == 1


def test_a_time_limit_stops_a_running_node(stepfold):
    document = chain(code("Spin", "while (true) {}"), settings={"executionTimeout": 0.2})
    assert "time limit" in stepfold("run", stepfold.file(document), status=1).stderr


def test_all_that_match_are_retried_once(stepfold):
    failed = [run(chain(failing("Send")), db=stepfold.db).id for _ in range(3)]
    run(chain(failing("Other")), db=stepfold.db)
    mended = stepfold.file(chain(node("Send")))
    assert stepfold.json("retry", failed[0], "--workflow", mended)["retryOf"] == failed[0]
    results = stepfold.json("retry", "--all", "--node", "Send", "--workflow", mended)
    assert sorted(result["id"] for result in results) == sorted(failed[1:])
    assert all(result["result"].endswith("success") for result in results)
    assert stepfold.json("retry", "--all", "--node", "Send") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{nodes", "is not JSON"),
        ({"nodes": []}, "no nodes"),
        (workflow([], ["Start > Ghost"]), "no node named 'Ghost'"),
        (chain(node("A"), node("A")), "two nodes are named 'A'"),
        (chain(node("A", "teleport")), "node type n8n-nodes-base.teleport"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(stepfold, content, cause):
    (stepfold.folder / "bad.json").write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    done = stepfold("run", "bad.json", status=2)
    assert cause in done.stderr
    assert done.stderr.startswith("Error: bad.json: ")
    assert [path.name for path in stepfold.folder.iterdir()] == ["bad.json"]


def test_a_file_that_is_not_our_database_is_left_untouched(stepfold):
    with closing(sqlite3.connect(stepfold.folder / "other.db")) as other:
        other.execute("create table notes (text)")
    file = stepfold.file(DIAMOND)
    before = {path: path.read_bytes() for path in stepfold.folder.iterdir()}
    for name in ("other.db", file):
        assert "is not a stepfold database" in stepfold("run", file, "--db", name, status=2).stderr
    assert stepfold.json("runs") == []
    assert {path: path.read_bytes() for path in stepfold.folder.iterdir()} == before


def test_a_newer_format_is_refused(stepfold):
    run(DIAMOND, db=stepfold.db)
    with closing(sqlite3.connect(stepfold.db)) as database:
        database.execute("pragma user_version = 99")
    assert "format 99, which is newer" in stepfold("runs", status=2).stderr


def test_names_and_items_cannot_act_on_the_terminal(stepfold):
    document = chain(setter(f"Set{ESCAPE}", {"text": ESCAPE}), name=ESCAPE)
    for words in [
        ("run", stepfold.file(document)),
        ("runs",),
        ("show", "last"),
        ("history", "last"),
    ]:
        done = stepfold(*words)
        assert "]0;title" in done.stdout + done.stderr
        assert not {"\x1b", "\x07", "\x9b"} & set(done.stdout + done.stderr)


def test_a_run_goes_on_when_nobody_reads_its_progress(stepfold):
    reading, writing = os.pipe()
    os.close(reading)
    process = stepfold.start("run", stepfold.file(DIAMOND), stderr=writing)
    os.close(writing)
    assert json.loads(process.communicate(timeout=PATIENCE_S)[0]) == [{}, {}]
    assert process.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_an_error(stepfold):
    with Path("/dev/full").open("w") as full:
        process = stepfold.start("check", stepfold.file(DIAMOND), stdout=full)
    complaint = process.communicate(timeout=PATIENCE_S)[1]
    assert complaint == "Error: cannot write the output: No space left on device\n"
    assert process.returncode == 2


def test_a_terminal_without_unicode_gets_escapes(stepfold):
    stepfold.env["PYTHONIOENCODING"] = "latin-1"
    assert stepfold("check", stepfold.file(DIAMOND)).stdout.startswith(r"\u2713")


def test_an_argument_that_is_not_text_is_refused(stepfold):
    done = stepfold("run", stepfold.file(DIAMOND), "--key", os.fsdecode(b"\xff"), status=2)
    assert "not UTF-8" in done.stderr


def test_a_bad_limit_is_refused_before_it_can_fail_a_run(stepfold):
    stepfold.env["STEPFOLD_CODE_TIMEOUT"] = "30s"
    assert "STEPFOLD_CODE_TIMEOUT must be" in stepfold("worker", status=2).stderr
    assert not stepfold.db.exists()
