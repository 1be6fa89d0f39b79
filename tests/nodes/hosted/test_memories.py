"""n8n's own memories on real servers, and Memory Manager with any memory."""

import json
import subprocess
from pathlib import Path

import pytest

from stepfold.nodes.hosted.ai.uses import Use
from stepfold.nodes.hosted.installation import SCRIPTS, home
from stepfold.nodes.processes.nodejs import node_program
from stepfold.nodes.sdk.errors import NodeError
from support import chain, postgres
from support.agents import THINK, with_model
from support.brokers import PASSWORD
from support.chats import CHAT, chat
from support.hosted import free_port, kill_during_request, redis_server
from support.http import HANG_UP, Answer, Server, with_credentials
from support.models import agent, ai_node, attach, calls, chat_model, in_turn, turn_of
from support.retrieval import login
from support.server import InProcess
from support.sub_nodes import mongo_server
from support.vendors import is_on_disk


def redis_memory(services, port):
    fields = {"host": "127.0.0.1", "port": port, "password": PASSWORD}
    return services.node("Memory", "memoryRedisChat", "redis", {}, 1.5, **fields)


@pytest.fixture
def memory(kind, services, tmp_path):
    if kind == "redis":
        with redis_server(PASSWORD) as port:
            yield redis_memory(services, port)
    elif kind == "mongo":
        with mongo_server(tmp_path / "mongo") as port:
            fields = {"host": "127.0.0.1", "port": port, "database": "chats"}
            yield services.node("Memory", "memoryMongoDbChat", "mongoDb", **fields)
    elif kind == "postgres":
        with_credentials(services.db, login(postgres.new_database()))
        yield ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres")
    else:
        yield ai_node("Memory", "memoryBufferWindow", 1.3)


def saying(*texts, session="ann"):
    return [{"q": text, "sessionId": session} for text in texts]


def said(services):
    return [each["content"] for each in services.chats[-1]["messages"]]


def managing(memory, **parameters):
    return attach(
        chain(ai_node("Manage", "memoryManager", 1.1, parameters)), "Manage", memory=memory
    )


def stored(services, memory):
    return services.run(managing(memory), saying("")).json()[0]["messages"]


@pytest.mark.parametrize("kind", ["redis", "mongo"])
def test_an_agent_recalls_the_window_of_its_own_session(services, memory):
    memory["parameters"]["contextWindowLength"] = 1
    services.chat = lambda body: body["messages"][-1]["content"].upper()
    document = with_model(agent("={{ $json.q }}"), memory=memory)
    services.run(document, [*saying("a", "b"), *saying("other", session="bob")])
    assert services.run(document, saying("c")).json() == [{"output": "C"}]
    assert said(services) == ["b", "B", "c"]
    assert not is_on_disk(PASSWORD, services.folder)


@pytest.mark.parametrize("kind", ["redis"])
def test_a_window_never_begins_within_the_call_of_a_tool(services, memory):
    services.chat = in_turn(calls(("Think", {"input": "hm"})), "OK")
    for window, roles in [
        (2, []),
        (2, ["user", "assistant", "tool", "assistant"]),
        (1, ["assistant"]),
    ]:
        memory["parameters"]["contextWindowLength"] = window
        services.run(with_model(agent("Hi"), memory=memory, tool=THINK), saying(""))
        assert [each["role"] for each in services.chats[-2]["messages"]] == [*roles, "user"]


@pytest.mark.parametrize("kind", ["redis", "mongo"])
def test_an_exchange_that_is_sent_again_is_stored_once(services, memory, monkeypatch):
    perform, lost = Use.perform, []

    async def losing_a_reply(use, method, *rest, **named):
        result = await perform(use, method, *rest, **named)
        if method == "remember" and not lost:
            lost.append(result)
            raise NodeError("The connection was closed")
        return result

    monkeypatch.setattr(Use, "perform", losing_a_reply)
    document = with_model(agent("Hi", settings={"retryOnFail": True}), memory=memory)
    assert services.run(document, saying("")).status == "success"
    assert (lost, stored(services, memory)) == ([True], [{"human": "Hi", "ai": "OK"}])


@pytest.fixture
def motorhead():
    """It has no messages to give."""
    with Server(lambda _: {}) as server:
        yield server


def motorhead_memory(services, server):
    fields = {"host": server.url, "apiKey": PASSWORD, "clientId": "me"}
    return services.node("Memory", "memoryMotorhead", "motorheadApi", {}, 1.3, **fields)


def with_motorhead(services, server, **settings):
    return with_model(agent("Hi", settings=settings), memory=motorhead_memory(services, server))


def writes_to(server):
    return [each.json["messages"] for each in server.requests if each.method == "POST"]


def test_a_memory_that_keeps_no_marks_is_not_written_again_after_a_kill(
    services, motorhead, stepfold
):
    # It is read once for the recall, and once more before the write.
    kill_during_request(3, motorhead, stepfold, with_motorhead(services, motorhead), saying(""))
    assert "held" in stepfold("resume", "last", status=None).stderr
    stepfold("release", "last", "--arrived")
    assert json.loads(stepfold("resume", "last").stdout) == [{"output": "OK"}]
    assert writes_to(motorhead) == [
        [{"role": "Human", "content": "Hi"}, {"role": "AI", "content": "OK"}]
    ]


def test_a_memory_that_keeps_no_marks_is_not_written_again_after_a_lost_reply(services, motorhead):
    motorhead.script = lambda _: HANG_UP if len(motorhead.requests) == 3 else {}
    done = services.run(with_motorhead(services, motorhead, retryOnFail=True), saying(""))
    assert done.state.held
    assert len(writes_to(motorhead)) == 1


def test_a_memory_that_keeps_no_marks_is_written_after_a_kill_before_its_write(
    services, motorhead, stepfold
):
    kill_during_request(2, motorhead, stepfold, with_motorhead(services, motorhead), saying(""))
    assert json.loads(stepfold("resume", "last").stdout) == [{"output": "OK"}]
    assert len(writes_to(motorhead)) == 1


def test_a_write_that_motorhead_refuses_fails_the_node(services, motorhead):
    motorhead.script = lambda request: Answer({}, 500 if request.method == "POST" else 200)
    done = services.run(with_motorhead(services, motorhead), saying(""))
    assert done.error == "Memory: Motorhead answered 500, and may not have made the change"


def test_deleting_all_messages_reaches_motorhead(services, motorhead):
    memory = motorhead_memory(services, motorhead)
    done = services.run(managing(memory, mode="delete", deleteMode="all"), saying(""))
    assert done.status == "success", done.error
    read, *_, deleted = motorhead.requests
    assert (deleted.method, deleted.path) == ("DELETE", read.path)


@pytest.mark.parametrize(
    "edit",
    [
        {"mode": "delete", "lastMessagesCount": 1},
        {"mode": "insert", "insertMode": "override"},
        {"mode": "insert", "messages": {"messageValues": [{"type": "user", "message": "a"}]}},
    ],
)
def test_single_messages_of_motorhead_are_not_edited(services, motorhead, edit):
    motorhead.script = lambda _: {"messages": [{"role": "Human", "content": "Hi"}] * 3}
    done = services.run(managing(motorhead_memory(services, motorhead), **edit), saying(""))
    assert "takes only whole exchanges" in done.error
    assert {each.method for each in motorhead.requests} == {"GET"}


def zep_memory(services, server, **statuses):
    """Its server has no messages to give, and answers with those statuses, by method."""
    server.script = lambda request: Answer({"messages": []}, statuses.get(request.method, 200))
    return services.node("Memory", "memoryZep", "zepApi", {}, 1.3, apiUrl=server.url)


@pytest.mark.parametrize(("status", "ending"), [(200, "success"), (404, "error"), (500, "error")])
def test_an_agent_succeeds_only_if_zep_takes_the_exchange(services, status, ending):
    with Server() as zep:
        done = services.run(with_model(memory=zep_memory(services, zep, POST=status)), saying(""))
    assert done.status == ending, done.error
    assert [[each["content"] for each in sent] for sent in writes_to(zep)] == [["Hi", "OK"]]


@pytest.mark.parametrize(("status", "ending"), [(200, "success"), (404, "success"), (500, "error")])
def test_a_session_counts_as_deleted_only_if_zep_no_longer_has_it(services, status, ending):
    with Server() as zep:
        memory = zep_memory(services, zep, DELETE=status)
        done = services.run(managing(memory, mode="delete", deleteMode="all"), saying(""))
    assert done.status == ending, done.error


def test_zep_cloud_is_sent_a_write_once_and_its_failure_is_heard(services, tmp_path):
    env = {"STEPFOLD_PACKAGES": home(), "HOME": tmp_path}
    with Server(lambda _: Answer({}, 502)) as zep:
        command = [node_program(), Path(__file__).with_name("zep_cloud.js"), SCRIPTS, zep.url]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ("502" in done.stdout, len(zep.requests)) == (True, 1), done.stderr


def test_a_server_that_cannot_be_reached_is_named(services):
    done = services.run(with_model(memory=redis_memory(services, free_port())), saying(""))
    assert done.error.startswith("Memory: ")
    assert "ECONNREFUSED" in json.dumps(done.execution["data"]["resultData"]["error"])


@pytest.mark.parametrize("kind", ["window", "postgres", "redis"])
def test_memory_manager_changes_what_an_agent_recalls(services, memory):
    def messages(*texts):
        listed = [{"type": ("user", "ai")[at % 2], "message": t} for at, t in enumerate(texts)]
        return {"mode": "insert", "messages": {"messageValues": listed}}

    def manage(**parameters):
        done = services.run(managing(memory, **parameters), saying("b"))
        assert done.json() == [{"success": True}], done.error

    manage(**messages("old", "OLD"))
    manage(**messages("a", "A", "={{ $json.q }}", "B", "c", "C"), insertMode="override")
    manage(mode="delete", deleteMode="lastN", lastMessagesCount=2)
    assert stored(services, memory) == [{"human": "a", "ai": "A"}, {"human": "b", "ai": "B"}]
    memory["parameters"]["contextWindowLength"] = 1
    services.run(with_model(memory=memory), saying(""))
    assert said(services) == ["b", "B", "Hi"]
    manage(mode="delete", deleteMode="all")
    assert stored(services, memory) == []


@pytest.mark.parametrize("kind", ["redis"])
def test_the_chat_shows_its_history_from_a_hosted_memory(services, memory):
    document = chat(agent("Secretly, {{ $json.chatInput }}"), loadPreviousSession="memory")
    attach(attach(document, "Agent", model=chat_model(), memory=memory), "Chat", memory=memory)
    with InProcess(services.db, document) as server:
        server.request("POST", CHAT, json={"chatInput": "Hello", "sessionId": "s"})
        asking = {"action": "loadPreviousSession", "sessionId": "s"}
        history = server.request("POST", CHAT, json=asking).json["data"]
    assert [each["kwargs"]["content"] for each in history] == ["Hello", "OK"]


@pytest.mark.parametrize("kind", ["redis"])
def test_a_models_reasoning_comes_back_from_a_hosted_memory(services, memory):
    def thinking(body):
        if turn_of(body):
            return "OK"
        call = {"name": "Think", "arguments": '{"input": "hm"}'}
        message = {"role": "assistant", "content": None, "reasoning_content": "Let me see"}
        message["tool_calls"] = [{"id": "c1", "type": "function", "function": call}]
        return {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}

    services.chat = thinking
    with_credentials(services.db, services.credential("deepSeekApi"))
    model = ai_node("Model", "lmChatDeepSeek", 1, {"model": "deepseek-reasoner"}, "deepSeekApi")
    services.run(with_model(model=model, memory=memory, tool=THINK), saying("a", "b"))
    assert services.chats[2]["messages"][1]["reasoning_content"] == "Let me see"
