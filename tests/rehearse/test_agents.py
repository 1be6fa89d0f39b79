"""An agent's model and tools are answered from the log."""

import pytest

from support import code
from support.agents import CALCULATOR, Rig, with_model
from support.models import agent, ai_node, calls, in_turn
from support.rehearsing import Stage

MEMORY = {"sessionIdType": "customKey", "sessionKey": "one"}


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "stepfold.db") as rig:
        yield rig


def tool(answer):
    given = {"description": "Looks up", "jsCode": f"return {answer}"}
    return ai_node("Look", "toolCode", 1.3, given)


def test_an_agent_goes_through_its_turns_and_tools(rig):
    rig.chat = in_turn(calls(("Look", {"input": "a"}), ("Calculator", {"input": "2+2"})), "4")
    stage, asked = Stage(rig.db), "=Add, at {{ $now.toISO() }}"

    def document(text=asked, answer="'found'", **options):
        return with_model(agent(text, **options), tool=[tool(answer), CALCULATOR])

    stage.record(document())
    assert not stage.assert_same(document())[0].taken_from_log
    stage.assert_same(document(maxIterations=5, answer="'fou' + 'nd'"))

    ((said,),) = stage.said(document("Subtract"))
    assert said == 'Agent would send "Subtract" to the model small, which the log cannot answer'
    ((looked, sent),) = stage.said(document(answer="'lost'"))
    assert looked == "Look gives other data" and sent.startswith("Agent would send")
    assert len(rig.chats) == 2


def test_an_agent_recalls_what_it_recalled_then(rig):
    def document(window, source="return items"):
        memory = ai_node(
            "Memory", "memoryBufferWindow", 1.3, MEMORY | {"contextWindowLength": window}
        )
        root = agent("={{ $json.text }}", maxIterations=len(source))
        return with_model(root, [code("Before", source)], memory=memory)

    stage = Stage(rig.db)
    stage.record(document(1), *({"text": text} for text in "abc"))
    found = stage.assert_same(document(1, "return $input.all()"))
    assert not any(run.taken_from_log for run in found)
    assert [run.same for run in stage.rehearse(document(2))] == [True, True, False]
