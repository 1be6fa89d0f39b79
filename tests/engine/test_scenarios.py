"""Each file in scenarios/ is a workflow, and the trace and the history that its run must print.

A line is a setting (`order v0`), a node (`Name = kind arguments`) or connections (`A > B:1 > C`).
Run with STEPFOLD_REWRITE=1 to write what is printed into the files, and read the difference.
"""

import os
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from stepfold.audit.run import Run
from stepfold.audit.trace import trace
from stepfold.store import open_store
from support import node, run, workflow
from support.graphs import ITEMS, condition, failing, loop, merge, wait

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))

KINDS = {
    "noOp": node,
    "if": condition,
    "filter": lambda name, field: condition(name, field, "filter"),
    "wait": lambda name, amount, unit: wait(name, int(amount), unit),
    "loop": lambda name, size: loop(name, int(size)),
    "merge": lambda name, inputs: merge(name, int(inputs)),
    "choose": lambda name: node(name, "merge", 3.2, {"mode": "chooseBranch"}),
    "fail": failing,
}
FLAGS = {
    "disabled": {"disabled": True},
    "always-output": {"alwaysOutputData": True},
    "once": {"executeOnce": True},
    "retry": {"retryOnFail": True, "maxTries": 0, "waitBetweenTries": 0},
    "continue": {"continueOnFail": True},
}


def read_scenario(text):
    """Nodes lie on the canvas from top to bottom in the order in which they are first named."""
    nodes, links, options = {}, [], {}
    for line in text.splitlines():
        if " = " in line:
            name, _, kind, *words = line.split()
            nodes[name] = KINDS[kind](name, *(word for word in words if word not in FLAGS))
            for flag in FLAGS.keys() & words:
                nodes[name] |= FLAGS[flag]
        elif " > " in line:
            ends = line.split(" > ")
            # In the middle of a chain, a number is the input; the chain goes on from output 0.
            links += [
                f"{a if not n else a.split(':')[0]} > {b}"
                for n, (a, b) in enumerate(pairwise(ends))
            ]
            for name in (end.split(":")[0] for end in ends if end != "Start"):
                nodes.setdefault(name, node(name))
        elif line and not line.startswith("#"):
            key, value = line.split()
            options[key] = int(value) if value.isdigit() else value
    placed = [each | {"position": [0, 100 * n]} for n, each in enumerate(nodes.values())]
    settings = {"executionTimeout": options.pop("timeout", -1)}
    return workflow(placed, links, options.pop("order", "v1"), settings), options


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path, tmp_path):
    scenario, _, expected = path.read_text().partition("----\n")
    document, options = read_scenario(scenario)
    finished = run(document, ITEMS, db=tmp_path / "test.db", **options)
    with closing(open_store(str(tmp_path / "test.db"), "read")) as store:
        lines = [str(line) for line in trace(Run(store, store.run(finished.id).identity), None)]
    routine = ("NodePopped", "AttemptStarted", "TaskRecorded", "RunStarted")
    told = [
        f"step {entry.step:<2} {text}"
        for entry, text in zip(finished.entries, finished.history, strict=True)
        if type(entry.event).__name__ not in routine or getattr(entry.event, "error", None)
    ]
    printed = "\n".join([*lines, "", *told, ""])
    if os.environ.get("STEPFOLD_REWRITE"):
        path.write_text(f"{scenario}----\n{printed}")
    else:
        assert printed == expected
