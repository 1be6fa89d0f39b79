"""A deployed workflow stands for an agent that n8n has saved."""

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.sdk.json_input import items_from
from support import chain, complete, node, plan_of, running, setter
from support.deployed import callee, deploy, runs_of, work_off

ITEMS = [{"q": "one", "sessionId": "ada"}, {"q": "two"}]
ECHO = "={{ $json.chatInput }} for {{ $json.sessionId }}"


def message(version=3.1, **parameters):
    agent = {
        "agentId": {"__rl": True, "mode": "id", "value": "helper"},
        "message": "={{ $json.q }}",
    }
    return node("Ask", "messageAnAgent", version, agent | parameters)


def asked(folder, asking, **answer):
    async def go():
        async with running(folder / "test.db") as runtime:
            await deploy(runtime, callee("helper", setter("Answer", answer)))
            await runtime.start(plan_of(chain(asking)), items_from(ITEMS))
            await work_off(runtime)
            (done,) = runs_of(runtime, "test")
            return done.json() if done.status == "success" else done.error

    return complete(go())


def test_one_message_is_sent_in_the_first_items_session(tmp_path):
    session = {"agentId": "helper", "sessionId": "ada"}
    assert asked(tmp_path, message(), output=ECHO) == [
        {"text": "one for ada", "structuredOutput": None, "session": session}
    ]


def test_version_1_answers_for_each_item_in_a_field_of_its_own(tmp_path):
    each = message(1, advanced={"invokeMode": "perItem", "sessionId": "s"})
    answers = asked(tmp_path, each, output=ECHO)
    assert [answer["response"] for answer in answers] == ["one for s", "two for s"]


@pytest.mark.parametrize(("output", "expected"), [('{"n": 1}', {"n": 1}), ('{"m": 1}', None)])
def test_a_required_format_is_checked(tmp_path, output, expected):
    strict = message(useStructuredOutput=True, jsonSchemaExample='{"n": 0}')
    answer = asked(tmp_path, strict, output=output)
    assert answer[0]["structuredOutput"] == expected if expected else "does not fit" in answer


def test_a_workflow_that_gives_no_output_is_named(tmp_path):
    assert "helper gave no item with a field output" in asked(tmp_path, message(), text="Hi")


def test_an_inline_agent_is_refused():
    with pytest.raises(Refusal, match="inline agent"):
        plan_of(chain(message(agentSource="inline")))
