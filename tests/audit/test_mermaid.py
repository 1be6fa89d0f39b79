import re

from support import chain, node, run, workflow
from support.audit import read_out
from support.graphs import ITEMS, condition, failing


def test_the_path_that_a_run_took_is_marked(db):
    nodes = [condition("If", "is_none"), node("Yes"), failing("No"), node("Note", "stickyNote")]
    run(workflow(nodes, ["Start > If", "If:0 > Yes", "If:1 > No"]), ITEMS, db=db)
    lines = read_out(db, "show", "last", "--graph").splitlines()
    assert [line.strip() for line in lines if "classDef" not in line] == [
        "flowchart LR",
        'n0["Start<br/>step 1"]:::ran',
        'n1["If<br/>step 2"]:::ran',
        'n2["Yes"]:::idle',
        'n3["No<br/>step 3"]:::failed',
        'n0 ==>|"4 items"| n1',
        'n1 -.->|"true output"| n2',
        'n1 ==>|"false output, 4 items"| n3',
    ]


def test_a_name_cannot_leave_its_label(db):
    name = '"] --> x\nclick n0 "javascript" <img src=x> `#35;` %%{init}%% é'
    run(chain(node(name)), db=db)
    line = read_out(db, "show", "last", "--graph").splitlines()[2]
    label = re.fullmatch(r'  n1\["((?:[\w ,.]|#\d+;)+)<br/>step 2"\]:::ran', line)[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name.replace("\n", r"\n")
