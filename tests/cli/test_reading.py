import json
import unicodedata

import pytest

from support import chain, node, run, workflow
from support.audit import read_out
from support.graphs import ITEMS, condition

ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b2J\r\u202e"
NAME = f"Node{ESCAPES}"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Two runs with escapes in every name, item and error."""
    db = tmp_path_factory.mktemp("hostile") / "test.db"
    stop = node(f"Stop{ESCAPES}", "stopAndError", 1, {"errorMessage": f"Error{ESCAPES}"})
    document = chain(node(NAME), stop, node("Last"), name=f"Flow{ESCAPES}")
    first = run(document, [{f"key{ESCAPES}": f"one{ESCAPES}"}], db=db)
    run(document, [{f"key{ESCAPES}": f"two{ESCAPES}"}], db=db)
    return db, first.id


@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
@pytest.mark.parametrize(
    "command",
    [
        "runs",
        "show last",
        "show last --graph",
        "history last",
        "replay last --step 2",
        "replay last --trace",
        "why last Last",
        "why last NAME",
        "why last NAME --item 0",
        "why last NAME --item 9",
        "diff FIRST last",
    ],
)
def test_terminal_escapes_in_names_and_items_show_as_text(hostile, command, form):
    db, first = hostile
    words = [{"NAME": NAME, "FIRST": first}.get(word, word) for word in command.split()]
    printed = read_out(db, *words, *form, status=None)
    assert "title" in printed
    assert {c for c in printed if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}


def test_import_shows_a_workflows_name_as_text(hostile, tmp_path):
    read_out(hostile[0], "export", "last", "-o", tmp_path / "run.json")
    assert r"Flow\x1b[2J\x1b]0;title" in read_out(
        tmp_path / "b.db", "import", tmp_path / "run.json"
    )


def test_the_step_of_a_runs_last_sweep_can_be_asked_for(tmp_path):
    db = tmp_path / "test.db"
    nodes = [condition("Filter", "is_none", "filter")]
    nodes += [node("Merge", "merge", 3.2, {"mode": "chooseBranch"})]
    run(workflow(nodes, ["Start > Merge:0", "Start > Filter", "Filter > Merge:1"]), ITEMS, db=db)
    lines = read_out(db, "history", "last", "--step", 3, "--json").splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["ReleaseDeferred", "RunFinished"]
    assert "(success)" in read_out(db, "replay", "last", "--step", 3)
    assert "still waited" in read_out(db, "why", "last", "Merge", "--step", 3)
    assert "out of range" in read_out(db, "history", "last", "--step", 4, status=2)
    assert "no node named" in read_out(db, "history", "last", "--node", "Marge", status=2)
