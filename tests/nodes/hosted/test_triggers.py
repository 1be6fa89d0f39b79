"""Polls, the webhooks of apps, and nodes that wait for a response."""

import asyncio
import gzip
import re
import threading
from html import unescape
from pathlib import Path

import pytest

from stepfold.nodes.sdk.json_input import callback_from
from stepfold.scheduler.triggers.registrations import MAX_TRIES_TO_REMOVE
from support import VirtualClock, apps, chain, complete, node, running, setter, wait_until
from support.command import PATIENCE_S
from support.deployed import REPORTING, after_every_commit, alarm, deploy, runs_of, work_off
from support.hosted import Mailbox, database_with, run_hosted
from support.hosted_cases import comparable, email, recorded
from support.http import Answer, Server
from support.listening import until
from support.server import InProcess, webhook

pytestmark = pytest.mark.usefixtures("installed")

PERSON = {"User-Agent": apps.BROWSER}


def news_flow(server):
    return chain(node("Next"), start=apps.feed_trigger(server), id="news")


async def a_minute_later(runtime):
    runtime.services.clock.ms += 60_000
    await work_off(runtime)


def test_a_poll_starts_a_run_only_for_what_is_new(tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            await deploy(runtime, news_flow(server))
            await work_off(runtime)
            assert (len(server.requests), runs_of(runtime)) == (1, [])
            feed.entries.append(apps.NEWS)
            await a_minute_later(runtime)
            await a_minute_later(runtime)
            return runs_of(runtime)

    feed = apps.Feed(apps.OLD_NEWS)
    with Server(feed) as server:
        (done,) = complete(scenario())
    assert len(server.requests) == 3
    assert comparable(done.items("App")) == recorded("polling")["App"]


def test_a_poll_that_fails_has_one_error_run_wherever_the_process_dies(tmp_path):
    async def begin(runtime):
        await deploy(runtime, news_flow(server) | REPORTING, alarm())

    async def scenario():
        cuts = after_every_commit(tmp_path, begin)
        return [[run.json()[0] for run in runs_of(runtime)] async for runtime in cuts]

    with Server(lambda _: Answer(b"", 503)) as server:
        alerts = complete(scenario())
    assert len(alerts) > 1
    for (alert,) in alerts:
        error = alert["trigger"]["error"]
        assert (alert["workflow"]["id"], alert["trigger"]["mode"]) == ("news", "trigger")
        assert "503" in error["message"]
        assert (error["node"]["name"], error["cause"]["stack"]) == ("App", error["stack"])


def test_a_registration_that_keeps_failing_starts_one_error_run_without_its_secret(tmp_path):
    async def scenario(db):
        async with running(db, clock := VirtualClock()) as runtime:
            await deploy(runtime, bot_flow() | REPORTING, alarm(sink))
            for _ in range(2):
                await runtime.registering().catch_up()
                clock.ms += 60_000
            await work_off(runtime)
            assert len(server.requests) == 2
            assert [run.json() for run in runs_of(runtime)] == [[sink.requests[0].json]]

    sink = Server(lambda request: request.json)
    with sink, Server(lambda got: Answer({"description": f"No {got.path}"}, 401)) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    error = sink.requests[0].json["trigger"]["error"]
    assert (error["name"], error["httpCode"]) == ("NodeApiError", "401")
    assert "No /bot" in error["description"]
    assert apps.BOT not in str(error)


def test_news_has_one_run_wherever_the_process_dies(tmp_path):
    async def begin(runtime):
        await deploy(runtime, news_flow(server))
        await work_off(runtime)
        feed.entries.append(apps.NEWS)
        runtime.services.clock.ms += 60_000

    async def scenario():
        counts = []
        async for runtime in after_every_commit(tmp_path, begin):
            await a_minute_later(runtime)
            counts.append(len(runs_of(runtime)))
        return counts

    feed = apps.Feed(apps.OLD_NEWS)
    with Server(feed) as server:
        counts = complete(scenario())
    assert len(counts) > 1
    assert set(counts) == {1}


def bot_flow(*nodes):
    return chain(node("Next"), *nodes, start=apps.telegram_trigger(), id="bot")


def test_an_app_trigger_registers_checks_its_caller_and_unregisters(tmp_path):
    with Server(app := apps.Telegram()) as server:
        db = database_with(tmp_path, telegramApi=apps.telegram_bot(server))
        with InProcess(db, bot_flow()) as ours:
            hook = ours.meanwhile(wait_until, lambda: app.webhook)
            assert hook["url"] == f"{ours.url}/webhook/bot-hook/webhook"

            signed = {"X-Telegram-Bot-Api-Secret-Token": hook["secret_token"]}
            assert ours.request("POST", hook["url"], json=apps.UPDATE).status == 403
            reply = ours.request("POST", hook["url"], None, signed, json=apps.UPDATE)
            assert (reply.status, reply.json) == (200, {"message": "Workflow was started"})
            (done,) = ours.runs()
            assert comparable(done.items("App")) == recorded("app_trigger")["App"]

            complete(ours.runtime.workflows.undeploy(["bot"]))
            ours.meanwhile(wait_until, lambda: not app.webhook)


def test_an_app_is_answered_while_nodes_wait_for_a_slow_service(tmp_path):
    with Server(app := apps.Telegram()) as server, Server(lambda _: slow.closing.wait()) as slow:
        tokens = {"telegramApi": apps.telegram_bot(server), "githubApi": apps.github_token(slow)}
        flow = bot_flow(apps.new_issue("one") | {"name": "Slow"})
        with InProcess(database_with(tmp_path, **tokens), flow) as ours:
            hook = ours.meanwhile(wait_until, lambda: app.webhook)
            signed = {"X-Telegram-Bot-Api-Secret-Token": hook["secret_token"]}
            for count in (1, 2, 3):
                assert (
                    ours.request("POST", hook["url"], None, signed, json=apps.UPDATE).status == 200
                )
                ours.meanwhile(slow.wait_for, count)


def test_a_registration_is_tried_again_and_outlives_restarts_and_other_changes(tmp_path, caplog):
    async def scenario(db):
        async with running(db, clock := VirtualClock()) as runtime:
            await deploy(runtime, bot_flow())
            server.script = lambda _: Answer({"ok": False}, 503)
            registrations = runtime.registering()
            for _ in range(2):
                await registrations.catch_up()
            assert len(server.requests) == 1
            assert "'App' in bot was not registered" in caplog.text

            server.script, clock.ms = app, clock.ms + 60_000
            await registrations.catch_up()
            await deploy(runtime, bot_flow(node("More")))
            for _ in range(2):
                await runtime.registering().catch_up()

    with Server(app := apps.Telegram()) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    methods = [each.path.rpartition("/")[2] for each in server.requests]
    assert methods == ["getWebhookInfo", "getWebhookInfo", "setWebhook"]


@pytest.mark.parametrize("successor", ["bot", "other"])
def test_removing_a_trigger_leaves_its_successors_webhook(tmp_path, successor):
    async def scenario(db):
        async with running(db) as runtime:
            registrations = runtime.registering()
            await deploy(runtime, bot_flow())
            await registrations.catch_up()
            renamed = apps.telegram_trigger() | {"name": "Bot", "webhookId": "new-hook"}
            await deploy(runtime, chain(node("Next"), start=renamed, id=successor))
            await registrations.catch_up()
            if successor != "bot":
                await runtime.workflows.undeploy(["bot"])
            for _ in range(2):
                await registrations.catch_up()

    with Server(app := apps.Telegram()) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    assert "/deleteWebhook" in "".join(each.path for each in server.requests)
    assert app.webhook["url"].endswith("/new-hook/webhook")


def test_a_webhook_that_one_server_sets_while_another_removes_its_peer_is_set_again(tmp_path):
    is_removing, is_set, is_removed = threading.Event(), threading.Event(), threading.Event()

    def interleaving(request):
        if request.path.endswith("/deleteWebhook"):
            is_removing.set()
            assert is_set.wait(PATIENCE_S)
        reply = app(request)
        if request.path.endswith("/setWebhook"):
            is_set.set()
            assert is_removed.wait(PATIENCE_S)
        return reply

    async def scenario(db):
        async with running(db) as one, running(db) as two:
            await deploy(one, bot_flow())
            await one.registering().catch_up()
            server.script = interleaving
            await one.workflows.undeploy(["bot"])
            removing = asyncio.create_task(one.registering().catch_up())
            await until(is_removing.is_set)
            other = apps.telegram_trigger() | {"webhookId": "new-hook"}
            await deploy(two, chain(node("Next"), start=other, id="other"))
            setting = asyncio.create_task(two.registering().catch_up())
            await removing
            is_removed.set()
            await setting

    with Server(app := apps.Telegram()) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    assert app.webhook["url"].endswith("/new-hook/webhook")


def test_removing_a_webhook_is_given_up_after_some_tries(tmp_path, caplog):
    async def scenario(db):
        async with running(db, clock := VirtualClock()) as runtime:
            registrations = runtime.registering()
            await deploy(runtime, bot_flow())
            await registrations.catch_up()
            server.script, before = lambda _: Answer({}, 503), len(server.requests)
            await runtime.workflows.undeploy(["bot"])
            for _ in range(MAX_TRIES_TO_REMOVE + 1):
                await registrations.catch_up()
                clock.ms += 60_000
            assert len(server.requests) - before == MAX_TRIES_TO_REMOVE

    with Server(apps.Telegram()) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    assert caplog.text.count("Remove it in the app") == 1


def test_a_trigger_that_is_mended_does_not_rest_for_its_failure(tmp_path):
    async def scenario(db):
        async with running(db) as runtime:
            registrations = runtime.registering()
            await deploy(runtime, bot_flow())
            await registrations.catch_up()
            server.script = app
            mended = apps.telegram_trigger() | {"webhookId": "new-hook"}
            await deploy(runtime, chain(node("Next"), start=mended, id="bot"))
            for _ in range(2):
                await registrations.catch_up()

    app = apps.Telegram()
    with Server(lambda _: Answer({}, 503)) as server:
        complete(scenario(database_with(tmp_path, telegramApi=apps.telegram_bot(server))))
    assert app.webhook["url"].endswith("/new-hook/webhook")


def buttons(server):
    (row,) = server.requests[-1].json["reply_markup"]["inline_keyboard"]
    return [button["url"] for button in row]


@pytest.fixture
def asking(tmp_path):
    """Starts a run of those nodes, and gives stepfold's server and the app's."""
    with Server(apps.Telegram()) as server, Mailbox() as mailbox:
        server.mailbox = mailbox
        db = database_with(tmp_path, telegramApi=apps.telegram_bot(server), smtp=mailbox.credential)
        with InProcess(db, worker=True) as ours:

            def start(*nodes):
                ours.deploy(chain(*nodes, start=webhook()))
                ours.request("POST", "/webhook/hook", json={"to": "ada@example.test"})
                assert [each.status for each in ours.runs()] == ["waiting"]
                return ours, server

            yield start


def test_an_approval_suspends_the_run_and_is_asked_for_once(asking):
    ours, server = asking(apps.approval())
    decline, approve = buttons(server)
    assert ours.request("GET", approve, None, {"User-Agent": "TelegramBot"}).status == 200
    assert ours.request("GET", approve[:-1] + "f", None, PERSON).status == 401
    assert ours.runs()[0].status == "waiting"

    assert ours.request("GET", decline, None, PERSON).status == 200
    assert comparable(ours.runs()[0].items("App")) == recorded("approval")["App"]
    assert ours.request("GET", approve, None, PERSON).status == 409
    assert len(server.requests) == 1


def test_the_operators_list_becomes_the_items_of_a_wait(asking):
    ours, _ = asking(apps.approval())
    answers = [{"data": {"approved": True}}, {"data": {"approved": False}}]
    complete(ours.runtime.repairs.resume(ours.runs()[0].id, items=callback_from(answers)))
    assert ours.runs()[0].json("App") == answers


def test_an_old_link_approves_no_later_request(asking):
    ours, server = asking(apps.approval(), apps.approval("Second"))
    _, first = buttons(server)
    ours.request("GET", first, None, PERSON)
    assert ours.runs()[0].status == "waiting"
    assert ours.request("GET", first.replace("app-id", "second-id"), None, PERSON).status == 409
    ours.request("GET", buttons(server)[1], None, PERSON)
    assert ours.runs()[0].json("Second")[0]["data"]["approved"] is True


def test_the_resume_url_does_not_answer_for_the_person_who_was_asked(asking):
    ours, server = asking(setter("Tell", {"url": "={{ $execution.resumeUrl }}"}), apps.approval())
    forged = ours.runs()[0].json("Tell")[0]["url"].replace("?", "/app-id?approved=true&")
    assert ours.request("GET", forged, None, PERSON).status == 404
    assert ours.request("GET", buttons(server)[0], None, PERSON).status == 200
    assert ours.runs()[0].json("App")[0]["data"]["approved"] is False


def test_a_link_that_format_1_has_sent_still_answers(tmp_path):
    packed = Path(__file__).with_name("format_1") / "mail.db.gz"
    database_with(tmp_path).write_bytes(gzip.decompress(packed.read_bytes()))
    with Mailbox() as mailbox, InProcess(database_with(tmp_path, smtp=mailbox.credential)) as ours:
        (run,) = (each for each in ours.runs() if each.status == "waiting")
        link = f"/webhook-waiting/{run.id}/app-id?approved=true&signature="
        link += ours.runtime.callbacks.signer.token_of(run.id, 0)
        assert ours.request("GET", link, None, PERSON).status == 200
        (run,) = (each for each in ours.runs() if each.id == run.id)
    assert (run.json()[0]["data"]["approved"], mailbox.messages) == (True, [])


def test_an_email_can_ask_for_free_text(asking):
    question = {"operation": "sendAndWait", "message": "Why?", "responseType": "freeText"}
    ours, server = asking(email(**question, toEmail="={{ $json.body.to }}"))
    (message,) = server.mailbox.messages
    url = unescape(re.search(r'href="(http://127[^"]+)', message.get_body().get_content())[1])
    assert "Why?" in ours.request("GET", url, None, PERSON).text
    assert ours.request("POST", url, form={"field-0": "Because"}).status == 200
    assert comparable(ours.runs()[0].json()) == [{"data": {"text": "Because"}}]
    assert len(server.mailbox.messages) == 1


def test_a_wait_whose_time_runs_out_passes_its_items_on(tmp_path):
    limit = {"limitType": "atSpecifiedTime", "maxDateAndTime": "2030-01-01T12:00:30Z"}
    with Server(apps.Telegram()) as server:
        asking = apps.approval(options={"limitWaitTime": {"values": limit}})
        done = run_hosted(tmp_path, asking, [{"n": 1}], telegramApi=apps.telegram_bot(server))
    assert done.json() == [{"n": 1}]
