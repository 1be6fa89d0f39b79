import json
from dataclasses import replace
from pathlib import Path

import pytest

from stepfold.nodes.ai.models.configured_model import ConfiguredModel
from stepfold.nodes.ai.models.openai_chat import OpenAiChat
from stepfold.nodes.sdk.items import Item
from support import node, plan_of, wait_until
from support.agents import MODELS, THINK, in_order, with_model
from support.audit import after, faults, read_out, sql
from support.deployed import callee
from support.faults import killing_at_first_sight
from support.graphs import wait
from support.http import Answer, Server, exported, with_credentials
from support.models import agent, ai_node, attach, calls, chat_model, in_turn, turn_of
from support.server import Served

EXAMPLE = Path(__file__).parents[4] / "examples" / "support-agent.json"


def test_killed_after_each_turn_it_ends_the_same_and_repeats_no_recorded_call(rig, stepfold):
    """Each request is cut off by a kill when it first comes, so all before it are recorded."""
    replies = [calls(("Mail", {"to": "ann"})), calls(("Mail", {"to": "bob"})), "Sent"]
    answer, seen, processes = killing_at_first_sight()
    rig.chat = lambda body: answer(turn_of(body), replies[turn_of(body)])
    with Server(lambda request: answer(request.path, {"sent": request.path})) as mail:
        parameters = {"method": "POST", "url": f"={mail.url}/{{{{ $fromAI('to') }}}}"}
        document = with_model(tool=node("Mail", "httpRequestTool", 4.2, parameters))
        processes.append(stepfold.start("run", stepfold.file(document)))
        while processes[-1].wait() != 0:
            assert len(processes) <= 5, processes[-1].stderr.read()
            processes.append(stepfold.start("resume", "last"))

    assert json.loads(processes[-1].stdout.read()) == [{"output": "Sent"}]
    assert seen == {0: 2, "/ann": 2, 1: 2, "/bob": 2, 2: 2}
    assert rig.chats[::2] == rig.chats[1::2]
    keys = [request.headers["idempotency-key"] for request in mail.requests]
    assert keys[0] == keys[1] != keys[2] == keys[3]
    assert rig.results == ['[{"sent":"/ann"}]', '[{"sent":"/bob"}]']
    assert faults(rig.db) == []


@pytest.mark.parametrize("is_in_sub_workflow", [False, True])
def test_a_secret_in_a_tools_error_is_masked_even_after_a_crash_and_a_new_key(
    rig, stepfold, is_in_sub_workflow
):
    answer, _, processes = killing_at_first_sight()
    both = calls(("Shop", {"input": ""}), ("Mail", {}))
    rig.chat = lambda body: answer("second turn", "Done") if turn_of(body) else both

    def service(request):
        if request.path == "/mail":
            return answer("mail", {})
        return Answer({"message": f"{request.headers['authorization']} has expired"}, 401)

    with_credentials(rig.db, exported("httpBearerAuth", token="the-shops-old-key"))
    with Server(service) as outside:
        signed = {"authentication": "genericCredentialType", "genericAuthType": "httpBearerAuth"}
        kind = "httpRequest" if is_in_sub_workflow else "httpRequestTool"
        shop = node("Shop", kind, 4.2, {"url": outside.url} | signed)
        shop["credentials"] = {"httpBearerAuth": {"id": "httpBearerAuth", "name": "Mine"}}
        if is_in_sub_workflow:
            assert stepfold.start("deploy", stepfold.file(callee("shop", shop))).wait() == 0
            shop = ai_node("Shop", "toolWorkflow", 2.2, {"workflowId": "shop"})
        mail = node("Mail", "httpRequestTool", 4.2, {"url": f"{outside.url}/mail"})
        processes.append(stepfold.start("run", stepfold.file(with_model(tool=[shop, mail]))))
        while processes[-1].wait() != 0:
            assert len(processes) <= 2, processes[-1].stderr.read()
            with_credentials(rig.db, exported("httpBearerAuth", token="the-shops-new-key"))
            ((run,),) = sql(rig.db, "select id from runs where status = 'running'")
            processes.append(stepfold.start("resume", run))

    _, cut_off, repeated = rig.chats
    assert cut_off == repeated
    assert "******** has expired" in rig.results[0]
    assert "the-shops" not in json.dumps(rig.chats)


def test_the_examples_refunds_wait_for_approval_across_a_restart(rig, stepfold):
    def all_are(status):
        return sql(rig.db, "select status from runs") == [(status,)] * 4

    def sent_to(path):
        return [each.json for each in outside.requests if each.path == path]

    def script(body):
        tools = [calls((name, {"order": "A-7"})) for name in ("Look_up_order", "Refund")]
        return [*tools, body["messages"][-1]["content"]][turn_of(body)]

    rig.chat = script
    with_credentials(rig.db, rig.credential() | {"id": "model", "name": "Model"})
    with Server(lambda request: {"did": request.path}) as outside:
        read_out(rig.db, "vars", "set", "SHOP", outside.url)
        read_out(rig.db, "vars", "set", "CHAT", f"{outside.url}/chat")
        stepfold("deploy", EXAMPLE)
        with Served(stepfold) as server:
            for customer in ("ann", "bob"):
                message = {"customer": customer, "text": "It is lost"}
                server.request("POST", "/webhook/support", json=message)
            wait_until(lambda: all_are("waiting"))
            server.kill()
            server.start()
            for question in sent_to("/chat"):
                verdict = {"approved": "ann" in question["text"]}
                assert server.request("POST", question["answerAt"], json=verdict).status == 200
            wait_until(lambda: all_are("success"))

    assert sent_to("/refunds") == [{"order": "A-7", "customer": "ann"}]
    assert {each["to"]: json.loads(each["text"]) for each in sent_to("/chat")[2:]} == {
        "ann": [{"did": "/refunds"}],
        "bob": [{"outcome": "The staff declined the refund."}],
    }
    assert len(rig.chats) == 6


def test_runs_of_one_session_at_once_lose_no_exchange_and_repeat_no_call(rig):
    def script(body):
        rig.wait_for(2)
        return "OK" if turn_of(body) else calls(("Think", {"input": "hm"}))

    memory = ai_node("Memory", "memoryBufferWindow")
    document = with_model(agent("={{ $json.q }}", 2), tool=THINK, memory=memory)

    async def start_both(runtime):
        for q in "ab":
            run_id, _ = await runtime.start(plan_of(document), [Item({"q": q})])
        return run_id

    rig.chat = script
    after(rig.db, start_both)
    assert len(rig.chats) == 4
    rig.run(document, in_turn("OK"), [{"q": "c"}])
    assert sorted(rig.said) == ["OK", "OK", "a", "b", "c"]


def test_after_a_long_wait_it_goes_on_with_the_prompt_and_memory_that_it_began_with(rig):
    child = callee("child", wait("Wait", 3600))
    slow = ai_node("Slow", "toolWorkflow", 2.2, {"source": "parameter", "workflowJson": child})
    root = agent("={{ $json.q }}", 2, systemMessage="={{ $vars.MOOD ?? 'Calm' }}")
    document = with_model(root, tool=slow, memory=ai_node("Memory", "memoryBufferWindow"))

    def script(body):
        return calls(("Slow", {"input": ""})) if body["messages"][-1]["content"] == "slow" else "OK"

    resting = rig.run(document, script, [{"q": "slow"}])
    read_out(rig.db, "vars", "set", "MOOD", "Cross")
    rig.run(document, items=[{"q": "quick"}])

    async def wake(runtime):
        runtime.services.clock.ms += 3_600_000
        await runtime.repairs.resume(resting.state.active[0].child)
        await runtime.idle()
        return resting.id

    assert after(rig.db, wake).status == "success"
    assert rig.said == ["Calm", "slow", "", '[{"query":""}]']
    rig.run(document, items=[{"q": "last"}])
    assert rig.said == ["Cross", "quick", "OK", "slow", "OK", "last"]


def test_a_conversation_whose_log_names_no_protocol_goes_on_by_chat_completions(rig, monkeypatch):
    """Earlier releases recorded none, and asked OpenAI Chat Model 1.3 in that way."""
    child = callee("child", wait("Wait", 3600))
    slow = ai_node("Slow", "toolWorkflow", 2.2, {"source": "parameter", "workflowJson": child})
    document = with_model(model=MODELS["responses"], tool=slow)
    with monkeypatch.context() as earlier:
        earlier.setattr(OpenAiChat, "model", ConfiguredModel.model)
        earlier.setattr(OpenAiChat, "protocol", replace(OpenAiChat.protocol, name=""))
        resting = rig.run(document, in_turn(calls(("Slow", {"input": ""})), "Done"))

    async def wake(runtime):
        runtime.services.clock.ms += 3_600_000
        await runtime.repairs.resume(resting.state.active[0].child)
        await runtime.idle()
        return resting.id

    assert after(rig.db, wake).json() == [{"output": "Done"}]
    assert [each.path for each in rig.requests] == ["/v1/chat/completions"] * 2


CUT = {"choices": [{"message": {"content": "You may"}, "finish_reason": "length"}]}


@pytest.mark.parametrize(
    ("has_parser", "replies", "first_output"),
    [
        (False, [CUT], {"output": "You may", "truncated": True}),
        (True, [CUT, '{"name": "Mended"}'], {"output": {"name": "Mended"}}),
        (True, ['{"title": "Ann"}'], {"output": {}}),
    ],
)
def test_an_answer_that_an_earlier_release_took_does_not_fail_the_items_after_it(
    rig, monkeypatch, has_parser, replies, first_output
):
    child = callee("child", wait("Wait", 3600))
    slow = ai_node("Slow", "toolWorkflow", 2.2, {"source": "parameter", "workflowJson": child})
    form = {"jsonSchemaExample": '{"name": "x"}', "autoFix": len(replies) > 1}
    root = agent("Hi", parameters={"hasOutputParser": has_parser})
    document = with_model(
        root, tool=slow, parser=ai_node("Form", "outputParserStructured", 1.2, form)
    )
    attach(document, "Form", model=chat_model())
    script = in_order(*replies, calls(("Slow", {"input": ""})), '{"name": "Bob"}')
    with monkeypatch.context() as earlier:
        earlier.setattr(OpenAiChat, "protocol", replace(OpenAiChat.protocol, name=""))
        resting = rig.run(document, script, [{}, {}])

    async def wake(runtime):
        runtime.services.clock.ms += 3_600_000
        await runtime.repairs.resume(resting.state.active[0].child)
        await runtime.idle()
        return resting.id

    first, _ = after(rig.db, wake).json()
    assert (first, len(rig.chats)) == (first_output, len(replies) + 2)


def test_a_fork_at_a_turn_asks_only_for_the_later_ones(rig):
    think = calls(("Think", {"input": "hm"}))
    first = rig.run(with_model(tool=THINK), in_turn(think, think, "First"))
    rig.chat = in_turn(None, None, "Second")
    second_call = first.state.tasks["Think"][1].step
    fork = after(rig.db, lambda runtime: runtime.repairs.fork(first.id, second_call, "Ops"))
    assert fork.json() == [{"output": "Second"}]
    assert rig.chats[3:] == [rig.chats[2]]
    assert faults(rig.db) == []


def test_the_log_grows_only_as_the_conversation_does(rig):
    def bytes_added_by(turns):
        def script(body):
            turn = turn_of(body)
            return calls(("Think", {"input": f"{turn} " * 500})) if turn < turns else "Done"

        stored = "select coalesce(sum(length(body)), 0) from payloads"
        ((before,),) = sql(rig.db, stored)
        rig.run(with_model(agent("Hi", maxIterations=99), tool=THINK), script)
        return sql(rig.db, stored)[0][0] - before

    assert bytes_added_by(9) < 3.5 * bytes_added_by(3)
