import json

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.ai import extra
from support import code, plan_of, setter
from support.agents import CALCULATOR, THINK, in_order, with_model
from support.audit import faults
from support.http import Answer
from support.models import agent, ai_node, attach, calls, chat_model, in_turn

FAILING = ai_node("Bad", "toolCode", 1.3, {"jsCode": "throw new Error('boom')"})
PARSER = ai_node("Parser", "outputParserStructured", 1.3, {"jsonSchemaExample": '{"n": 1}'})
PARSING = {"hasOutputParser": True}


def memory(version=1.3, name="Memory", **parameters):
    return ai_node(name, "memoryBufferWindow", version, parameters)


@pytest.mark.parametrize(
    ("version", "results"),
    [(1.7, ["4", "9"]), (2.2, ["4", "9"]), (3, ['[{"response":"4"}]', '[{"response":"9"}]'])],
)
def test_each_call_of_a_turn_is_a_step_with_its_own_arguments(rig, version, results):
    both = calls(("Calculator", {"input": "2+2"}), ("calculator", {"input": "3^2"}))
    root = agent("={{ $json.q }}", version, returnIntermediateSteps=True)
    finished = rig.run(with_model(root, tool=CALCULATOR), in_turn(both, "Done"), [{"q": "Sums"}])

    assert finished.order == ["Start", "Calculator", "Calculator", "Agent"]
    assert rig.results == results
    (answer,) = finished.json()
    assert answer["output"] == "Done"
    assert [each["observation"] for each in answer["intermediateSteps"]] == results
    assert answer["intermediateSteps"][1]["action"]["toolInput"] == {"input": "3^2"}
    assert faults(rig.db) == []


def test_a_model_and_a_tool_are_set_up_for_the_item_in_hand(rig):
    source = "return [query, $json.n, $('Start').item.json.n].join()"
    document = with_model(
        before=[code("Reverse", "return $input.all().reverse()")],
        model=chat_model(temperature="={{ $('Start').item.json.n }}"),
        tool=ai_node("Say", "toolCode", 1.3, {"jsCode": source}),
    )
    script = in_turn(calls(("Say", {"input": "x", "n": 9})), "Done")
    finished = rig.run(document, script, [{"n": 1}, {"n": 2}])
    assert [each["temperature"] for each in rig.chats] == [2, 2, 1, 1]
    assert [finished.json("Say", run_index=n) for n in (0, 1)] == [
        [{"response": "x,2,2"}],
        [{"response": "x,1,1"}],
    ]
    assert [item["pairedItem"] for item in finished.items()] == [{"item": 0}, {"item": 1}]


def test_a_tools_error_goes_back_to_the_model_unless_it_says_stop(rig):
    script = in_turn(calls(("Bad", {"input": ""})), "Sorry")
    assert rig.run(with_model(tool=FAILING), script).json() == [{"output": "Sorry"}]
    assert rig.results == ['[{"error":"boom [line 1]"}]']

    stopped = rig.run(with_model(tool=FAILING | {"onError": "stopWorkflow"}))
    assert (stopped.status, stopped.error, len(rig.chats)) == ("error", "boom [line 1]", 3)


def test_a_call_that_makes_no_sense_is_answered_and_takes_no_step(rig):
    wrong = calls(("Nope", {}), ("Think", '{"input": '), ("Think", {"input": [3]}), ("Off", {}))
    off = THINK | {"name": "Off", "disabled": True}
    finished = rig.run(with_model(agent("Hi", 2), tool=[THINK, off]), in_turn(wrong, "Oh"))
    assert finished.order == ["Start", "Agent"]
    assert rig.results == [
        "Error: There is no tool named 'Nope'. The tools are: Think",
        "Error: The arguments are not a JSON object",
        'Error: The arguments do not fit the tool\'s schema: input: [3] is not of type "string"',
        "Error: There is no tool named 'Off'. The tools are: Think",
    ]


def test_iterations_are_limited(rig):
    def limited(version):
        document = with_model(agent("Hi", version, maxIterations=2), tool=THINK)
        return rig.run(document, lambda body: calls(("Think", {"input": "hm"})))

    assert limited(2).json() == [{"output": "Agent stopped due to max iterations."}]
    assert "Max Iterations, which is 2" in limited(3).error
    assert len(rig.chats) == 4


@pytest.mark.parametrize(
    "reply",
    [
        calls(("format_final_json_response", {"output": {"n": 2, "other": 0}})),
        'Here:\n```json\n{"output": {"n": 2}}\n```',
        '<think>{}</think> {"n": 2}',
    ],
)
def test_a_parser_takes_the_answer_from_the_final_tool_or_from_text(rig, reply):
    finished = rig.run(with_model(agent("Hi", parameters=PARSING), parser=PARSER), in_turn(reply))
    assert finished.json() == [{"output": {"n": 2}}]
    assert rig.tools["format_final_json_response"]["parameters"]["required"] == ["output"]


def test_a_retry_asks_again_only_for_the_answer_that_did_not_fit(rig):
    busy = Answer({"error": {"message": "Slow down"}}, 429, {"Retry-After": "0"})
    root = agent("Hi", parameters=PARSING, settings={"retryOnFail": True})
    script = in_order(busy, calls(("Think", {"input": "hm"})), '{"n": "one"}', '{"n": 1}')
    finished = rig.run(with_model(root, parser=PARSER, tool=THINK), script)
    assert finished.json() == [{"output": {"n": 1}}]
    assert finished.order == ["Start", "Think", "Agent"]
    assert len(rig.chats) == 4
    assert rig.chats[2] == rig.chats[3]
    assert faults(rig.db) == []


def test_the_fallback_model_answers_when_the_first_fails(rig):
    models = [chat_model(maxRetries=0), chat_model("Spare", temperature=1)]
    document = with_model(agent("Hi", parameters={"needsFallback": True}), model=models)
    finished = rig.run(document, lambda body: "Spare" if "temperature" in body else Answer({}, 500))
    assert finished.json() == [{"output": "Spare"}]


def test_memory_gives_the_last_exchanges_of_the_same_session(rig):
    root = agent("={{ $json.q }}", 2)
    document = with_model(root, memory=memory(contextWindowLength=2))
    rig.chat = lambda body: body["messages"][-1]["content"].upper()
    rig.run(document, items=[{"sessionId": "s", "q": q} for q in "ab"])
    rig.run(document, items=[{"sessionId": "other", "q": "x"}])
    assert rig.said == ["x"]
    for q in "cd":
        rig.run(document, items=[{"sessionId": "s", "q": q}])
    assert rig.said == ["b", "B", "c", "C", "d"]
    assert rig.run(document, items=[{"q": "e"}]).error == "'Memory' has no session id"


def test_version_3_remembers_its_calls_and_a_failed_run_nothing(rig):
    document = with_model(memory=memory(sessionIdType="customKey", sessionKey="k"), tool=THINK)
    assert rig.run(document, lambda body: Answer({}, 400)).status == "error"
    rig.run(document, in_turn(calls(("Think", {"input": "hm"})), "Done"))
    rig.run(document, in_turn("Again"))
    assert rig.said == ["Hi", "", '[{"response":"hm"}]', "Done", "Hi"]


def test_an_agent_can_be_the_tool_of_another(rig):
    helper = ai_node("Helper", "agentTool", 3, {"text": "={{ $fromAI('task') }}"})
    inner = ai_node("Who", "toolCode", 1.3, {"jsCode": "return $('Start').item.json.who"})
    document = with_model(before=[setter("Other", {"who": "nobody"})], tool=helper)
    attach(document, "Helper", model=chat_model(), tool=inner)
    script = in_order(
        calls(("Helper", {"task": "Find out"})), calls(("Who", {"input": ""})), "Ann", "It is Ann"
    )
    finished = rig.run(document, script, [{"who": "Ann"}])
    assert finished.order == ["Start", "Other", "Who", "Helper", "Agent"]
    assert finished.json("Who") == [{"response": "Ann"}]
    assert rig.chats[1]["messages"] == [{"role": "user", "content": "Find out"}]
    assert json.loads(rig.results[0]) == [{"output": "Ann"}]
    assert faults(rig.db) == []


def test_what_is_missing_or_ambiguous_is_named(rig):
    assert rig.run(with_model(model=[])).error == "No chat model is attached to 'Agent'"
    assert rig.run(with_model(agent(" "))).error == "There is no text for the model"
    twins = [THINK | {"name": name} for name in ("A b", "A_b")]
    assert "both offer a tool named 'A_b'" in rig.run(with_model(tool=twins)).error
    assert rig.chats == []


def test_without_the_extra_a_workflow_is_refused_with_the_command(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    monkeypatch.delitem(extra.sys.modules, "openai", raising=False)
    with pytest.raises(Refusal, match=r'node .Model.: .* `pip install "\.\[ai\]"`'):
        plan_of(with_model())
