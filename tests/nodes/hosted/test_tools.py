"""A hosted node as an agent's tool."""

import pytest

from support import apps, chain, run
from support.hosted import database_with
from support.http import Server, with_credentials
from support.models import ModelServer, agent, attach, calls, chat_model, in_turn
from support.server import InProcess, webhook

pytestmark = pytest.mark.usefixtures("installed")


def agent_with(node, **keys):
    tool = node | {"type": f"{node['type']}Tool"}
    return attach(chain(agent("Do it"), **keys), "Agent", model=chat_model(), tool=[tool])


def test_the_model_fills_in_a_parameter_and_reads_the_result(tmp_path):
    script = in_turn(calls(("App", {"title": "Leak"})), "Filed")
    with Server(apps.issues) as server, ModelServer(script) as model:
        db = database_with(tmp_path, githubApi=apps.github_token(server))
        document = agent_with(apps.new_issue("={{ $fromAI('title') }}"))
        done = run(document, db=with_credentials(db, model.credential()))
    assert done.json("Agent") == [{"output": "Filed"}]
    assert [each.json["title"] for each in server.requests] == ["Leak"]
    assert "Leak" in model.chats[-1]["messages"][-1]["content"]


def test_a_tool_can_wait_for_an_approval(tmp_path):
    script = in_turn(calls(("App", {})), "Shipped")
    with Server(apps.Telegram()) as server, ModelServer(script) as model:
        db = database_with(tmp_path, telegramApi=apps.telegram_bot(server))
        document = agent_with(apps.approval(), start=webhook())
        with InProcess(with_credentials(db, model.credential()), document, worker=True) as ours:
            ours.request("POST", "/webhook/hook", json={})
            assert ours.runs()[0].status == "waiting"
            (row,) = server.requests[0].json["reply_markup"]["inline_keyboard"]
            ours.request("GET", row[1]["url"], None, {"User-Agent": apps.BROWSER})
            assert ours.runs()[0].json("Agent") == [{"output": "Shipped"}]
    assert '"approved":true' in model.chats[-1]["messages"][-1]["content"]
