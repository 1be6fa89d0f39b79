"""A node that asks for others, as an agent does for its tools, steps aside and goes on."""

import pytest

from stepfold.nodes.builtin.flow.no_op import NoOp
from stepfold.nodes.sdk.items import Item
from support import chain, node, run, setter
from support.audit import after, faults, read_out, told


@pytest.fixture
def asked(db, monkeypatch):
    async def ask_twice(self, context):
        await context.host.step.ask([("Tool", 0, [Item({"n": n})]) for n in (1, 2)])
        return [context.items]

    monkeypatch.setattr(NoOp, "run", ask_twice)
    document = chain(node("Agent"))
    for name in ("Tool", "Spare"):
        document["nodes"].append(setter(name, {"by": name}))
        link = {"node": "Agent", "type": "ai_tool", "index": 0}
        document["connections"][name] = {"ai_tool": [[link]]}
    return run(document, db=db)


def test_why_tells_who_asked_for_whom(db, asked):
    assert told(db, asked, "Agent")[:2] == [
        "Agent ran at step 5, and gave 1 item.",
        "It asked for Tool twice.",
    ]
    assert told(db, asked, "Tool") == [
        "Tool ran twice, at steps 3 and 4.",
        "It was asked for by Agent twice.",
    ]
    assert told(db, asked, "Spare")[1] == (
        "It is attached to Agent (ai_tool), and takes a step only when that asks for one; "
        "Agent did not at step 2."
    )


def test_a_fork_at_any_step_of_it_is_the_same_and_verifies(db, asked):
    for step in range(asked.state.pops + 1):
        after(db, lambda runtime, step=step: runtime.repairs.fork(asked.id, step, "Ops"))
        assert "are the same" in read_out(db, "diff", asked.id, "last")
    assert faults(db) == []
