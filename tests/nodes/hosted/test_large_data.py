"""Large files and long lists cross to a host and back in pieces, and many calls share commits."""

import random

import pytest

from stepfold.nodes.hosted import limits, lull
from stepfold.nodes.hosted.process import HostProcess
from stepfold.nodes.processes.child import Channel
from stepfold.scheduler.writer import Writer
from support import apps, run_node
from support.hosted import hosted, redis_server, run_hosted
from support.http import Answer, Server

pytestmark = pytest.mark.usefixtures("installed")

FILE = random.Random(0).randbytes(2_600_000)
MAX_FRAME_BYTES = 1_500_000
DRIVE = {"clientId": "id", "clientSecret": "s" * 20, "oauthTokenData": {"access_token": "t" * 20}}


@pytest.fixture(autouse=True)
def only_small_frames(monkeypatch):
    sizes, send, receive = [], Channel.send, HostProcess._receive

    def sending(channel, data):
        sizes.append(len(data))
        send(channel, data)

    def receiving(host, channel, frame):
        sizes.append(len(frame))
        receive(host, channel, frame)

    monkeypatch.setattr(Channel, "send", sending)
    monkeypatch.setattr(HostProcess, "_receive", receiving)
    yield
    assert 0 < max(sizes) < MAX_FRAME_BYTES


def drive(name, operation, **parameters):
    parameters |= {"operation": operation, "fileId": {"__rl": True, "mode": "id", "value": "abc"}}
    return hosted("googleDrive", 3, parameters, "googleDriveOAuth2Api", name)


def services(request):
    if request.path.endswith("/a.zip") or request.query.get("alt") == "media":
        return Answer(FILE, headers={"Content-Type": "application/zip"})
    about = {"id": "b", "mimeType": "application/zip", "result": {"file_path": "a.zip"}}
    return Answer(about, headers={"Location": "https://drive.test/session"})


def test_a_file_streams_where_the_node_can_and_has_a_limit_where_it_cannot(
    server, tmp_path, monkeypatch
):
    def uploaded(download):
        server.requests.clear()
        bot = {"accessToken": "b" * 20, "baseUrl": "https://telegram.test"}
        nodes = [download, drive("Up", "upload")]
        done = run_hosted(tmp_path, nodes, googleDriveOAuth2Api=DRIVE, telegramApi=bot)
        return done.error or b"".join(each.body for each in server.requests if each.method == "PUT")

    server.script = services
    streamed = hosted("telegram", 1.2, {"resource": "file", "fileId": "a"}, "telegramApi")
    loaded = drive("Down", "download")
    assert uploaded(loaded) == FILE
    monkeypatch.setattr(limits, "MAX_LOADED_BYTES", 2_000_000)
    assert uploaded(streamed) == FILE
    assert "over the limit of 2 MB" in uploaded(loaded)


def test_many_items_keep_their_order_and_their_links():
    items = [{"text": f"{n} {'x' * 700}"} for n in range(2500)]
    parameters = {"customerId": "1", "message": "={{ $json.text }}"}
    done = run_node(hosted("n8nTrainingCustomerMessenger", 1, parameters), items)
    assert [(each["json"]["output"], each["pairedItem"]["item"]) for each in done.items()] == [
        (f"Sent message to customer 1:  {each['text']}", n) for n, each in enumerate(items)
    ]


def test_a_driver_sends_and_gets_large_values(tmp_path):
    def redis(name, **parameters):
        return hosted("redis", 1, {"list": "list"} | parameters, "redis", name)

    items = [{"text": "a" * 1_100_000}]
    nodes = [
        redis("Push", operation="push", messageData="={{ $json.text }}", tail=True),
        redis("Pop", operation="pop"),
    ]
    with redis_server("password-1") as port:
        login = {"host": "127.0.0.1", "port": port, "password": "password-1"}
        done = run_hosted(tmp_path, nodes, items, redis=login)
    assert done.json("Pop") == [{"propertyName": items[0]["text"]}]


def test_the_reply_to_one_call_shares_its_commit_with_the_next_call(tmp_path, monkeypatch):
    commits, commit = [], Writer._commit
    monkeypatch.setattr(Writer, "_commit", lambda *given: commits.append(1) or commit(*given))
    monkeypatch.setattr(lull, "MAX_LULL_S", 600)
    with Server(lambda _: {}) as server:
        token = apps.github_token(server)
        done = run_hosted(tmp_path, apps.new_issue("one"), [{}] * 30, githubApi=token)
    assert (done.status, len(server.requests)) == ("success", 30)
    assert len(commits) < 50
