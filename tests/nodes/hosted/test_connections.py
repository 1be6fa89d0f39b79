"""n8n's triggers that keep a connection open, against real servers."""

import base64
import json
import signal
from collections import Counter
from contextlib import closing

import pytest

from stepfold.nodes.hosted import relay
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.scheduler.triggers.records import CONNECTIONS, TriggerId
from stepfold.store import open_store
from stepfold.store.rows import RunFilter
from support import Finished, complete, node, postgres, setter, wait_until
from support.brokers import HOST, PASSWORD, EventStream, dovecot, mosquitto, redis_command
from support.deployed import REPORTING, alarm, deploy, runs_of
from support.hosted import database_with, hosted, redis_server
from support.listening import (
    finished,
    heard,
    listener,
    listening,
    problem,
    until,
    working,
)

pytestmark = pytest.mark.usefixtures("installed")


def redis_trigger(channels):
    return hosted("redisTrigger", 1, {"channels": channels}, "redis")


def test_redis_is_heard_through_updates_and_a_broken_connection(tmp_path):
    async def scenario(port):
        def subscribers():
            clients = redis_command(port, "client", "list", "type", "pubsub")
            return [line.split()[0] for line in clients.splitlines()]

        async with working(db) as runtime:
            await deploy(runtime, listener(redis_trigger("news.*")))
            await listening(runtime)
            first = subscribers()
            redis_command(port, "publish", "news.a", f"it is {PASSWORD}")
            assert await heard(runtime, 1) == [{"channel": "news.a", "message": "it is ********"}]

            await deploy(runtime, listener(redis_trigger("news.*"), setter("New", {"v": "2"})))
            redis_command(port, "publish", "news.b", "again")
            assert (await finished(runtime, 2))[1].json()[0]["v"] == "2"
            assert subscribers() == first

            redis_command(port, "client", "kill", "type", "pubsub")
            assert "closed" in await problem(runtime)
            await listening(runtime)
            assert redis_command(port, "publish", "news.c", "back") == "1"
            assert (await heard(runtime, 3))[2]["message"] == "back"

            await runtime.workflows.undeploy(["ears"])
            await until(lambda: not subscribers())

    with redis_server(PASSWORD) as port:
        db = database_with(tmp_path, redis={"host": HOST, "port": port, "password": PASSWORD})
        complete(scenario(port))


def test_postgres_has_its_trigger_only_while_it_is_listened_to(tmp_path, caplog):
    server, url = postgres.shared_server(), postgres.new_database()
    postgres.query(url, "create table public.orders (n int)")
    login = {"user": postgres.USER, "password": postgres.PASSWORD}
    login |= {"host": HOST, "port": server.port, "database": url.rpartition("/")[2]}
    table = {"tableName": {"__rl": True, "mode": "name", "value": "orders"}}
    db = database_with(tmp_path, postgres=login)

    async def scenario():
        async with working(db) as runtime:
            await deploy(runtime, listener(hosted("postgresTrigger", 1, table, "postgres")))
            await listening(runtime)
            postgres.drop_connections(url)
            assert "terminating connection" in await problem(runtime)
            await listening(runtime)
            postgres.query(url, "insert into public.orders values (1), (2)")
            assert sorted(each["payload"]["n"] for each in await heard(runtime, 2)) == [1, 2]

            # n8n does this when it stops listening for a node with the same id.
            postgres.query(url, "drop function public.n8n_trigger_function_app_id cascade")
            await until(lambda: "Changes made in between were not heard" in caplog.text)
            postgres.query(url, "insert into public.orders values (3)")
            assert (await heard(runtime, 3))[2]["payload"] == {"n": 3}

    complete(scenario())
    assert postgres.query(url, "select tgname from pg_trigger") == []


def test_an_event_stream_goes_on_after_a_bad_event_and_a_break(tmp_path, caplog):
    async def scenario(stream):
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(node("App", "sseTrigger", 1, {"url": stream.url})))
            for event in ("data: ping", 'retry: 1\nid: 7\ndata: {"n": 1}', None, 'data: {"n": 2}'):
                stream.events.put(event)
            assert await heard(runtime, 2) == [{"n": 1}, {"n": 2}]
            assert [each["Last-Event-ID"] for each in stream.requests] == [None, "7"]

            stream.status = 401
            stream.events.put(None)
            assert "401" in await problem(runtime)

    with EventStream() as stream:
        complete(scenario(stream))
    assert "An event started no run: Invalid JSON" in caplog.text


def test_an_outage_starts_the_error_workflow_once(tmp_path):
    async def scenario(stream):
        async with working(tmp_path / "test.db") as runtime:
            trigger = node("App", "sseTrigger", 1, {"url": stream.url})
            await deploy(runtime, listener(trigger) | REPORTING, alarm())
            await until(lambda: len(stream.requests) >= 2)
            await until(
                lambda: not CONNECTIONS.get(runtime.store, TriggerId("ears", "App").name).owner
            )
            (alert,) = await heard(runtime, 1)
            assert len(runs_of(runtime)) == 1
            return alert["trigger"]["error"]

    with EventStream() as stream:
        stream.status = 401
        error = complete(scenario(stream))
    assert (error["name"], error["node"]["name"]) == ("WorkflowActivationError", "App")
    assert "401" in error["message"]


def test_an_event_stream_is_held_to_the_rule_on_addresses(tmp_path, monkeypatch):
    def refuse(address):
        raise NodeError(f"{address} is closed")

    async def scenario(stream):
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(node("App", "sseTrigger", 1, {"url": stream.url})))
            assert await problem(runtime) == f"{HOST} is closed"

    monkeypatch.setattr(relay, "refuse_link_local", refuse)
    with EventStream() as stream:
        complete(scenario(stream))
    assert stream.requests == []


def test_files_are_watched_once_allowed_and_the_database_is_not(tmp_path):
    db, note = tmp_path / "test.db", tmp_path / "note.txt"
    watch = {"triggerOn": "folder", "path": str(tmp_path), "events": ["add", "change"]}

    async def scenario():
        async with working(db) as runtime:
            report = await deploy(runtime, listener(node("App", "localFileTrigger", 1, watch)))
            assert "--allow-files" in report.workflows[0].needs[0]
            assert "--allow-files" in await problem(runtime)
        async with working(db, permissions=Permissions(files=(tmp_path,))) as runtime:
            await listening(runtime)
            for count, path in enumerate([note, tmp_path / "last.txt"], 1):
                path.touch()
                events = await heard(runtime, count)
            assert events == [{"event": "add", "path": str(each)} for each in (note, path)]

    complete(scenario())


def test_mail_starts_one_run_and_is_marked_as_read_only_then(tmp_path):
    trigger = hosted("emailReadImap", 2.1, {"downloadAttachments": True}, "imap")

    async def scenario(server):
        async with working(db) as runtime:
            commits, write = [], runtime.store.write

            def noting(writes, patience_s):
                for each in writes:
                    if any(append.after_seq == 0 for append in each.appends):
                        static = [c.value for c in each.changes if c.name == "static/node:App"]
                        uids = (json.loads(each)["lastMessageUid"] for each in static)
                        commits.append((*uids, server.unread()))
                return write(writes, patience_s)

            runtime.store.write = noting
            server.deliver("While nobody listened")
            await deploy(runtime, listener(trigger))
            await until(lambda: runs_of(runtime) and not server.unread())
            server.deliver("A bill", b"%PDF-1.4")
            subjects = [each["subject"] for each in await heard(runtime, 2)]
            assert subjects == ["While nobody listened", "A bill"]
            assert commits == [(1, 1), (2, 1)]
            file = runs_of(runtime)[1].items()[0]["binary"]["attachment_0"]
            assert (file["fileName"], base64.b64decode(file["data"])) == ("bill.pdf", b"%PDF-1.4")

    with dovecot() as server:
        db = database_with(tmp_path, imap=server.credential)
        complete(scenario(server))
        assert server.unread() == 0


def test_the_last_uid_of_one_mailbox_hides_no_mail_in_another(tmp_path):
    async def listen(db, count):
        async with working(db) as runtime:
            await deploy(runtime, listener(hosted("emailReadImap", 2.1, {}, "imap")))
            return [each["subject"] for each in await heard(runtime, count)]

    for count, host in enumerate(["127.0.0.1", "localhost"], 1):
        with dovecot() as server:
            server.deliver(f"For {host}")
            db = database_with(tmp_path, imap=server.credential | {"host": host})
            assert complete(listen(db, count))[-1] == f"For {host}"


def test_after_kill_9_another_worker_listens_and_no_message_is_lost(stepfold):
    """The second is idle until then, and the broker keeps what the first has not acknowledged."""
    messages = [str(n) for n in range(60)]

    def holder():
        return stepfold.json("workflows")[0]["connections"][0]["listener"]

    def received(store):
        runs = [Finished(store, row.identity.id) for row in store.runs(RunFilter(("success",)))]
        return Counter(run.json()[0]["message"] for run in runs)

    with mosquitto(stepfold.folder) as broker:
        database_with(stepfold.folder, mqtt=broker.credential)
        trigger = hosted("mqttTrigger", 1, {"topics": "doors:1"}, "mqtt")
        pause = node("Pause", "wait", 1.1, {"amount": 0.01})
        stepfold("deploy", stepfold.file(listener(trigger, pause)))
        first = stepfold.start("worker", "--max-runs", 1)
        assert any("is listening" in line for line in first.stderr)
        second = stepfold.start("serve", "--port", 0)
        assert "Listening on" in second.stderr.readline()
        assert f"-{first.pid}-" in holder()

        with closing(open_store(str(stepfold.db), "read")) as store:
            broker.publish("doors", messages[:50])
            wait_until(lambda: len(store.runs(RunFilter())) >= 3)
            first.kill()
            broker.publish("doors", messages[50:])
            wait_until(lambda: received(store).keys() == set(messages))
        assert f"-{second.pid}-" in holder()

        second.send_signal(signal.SIGTERM)
        assert "'App' in ears has stopped listening" in second.communicate()[1]
        assert holder() is None
