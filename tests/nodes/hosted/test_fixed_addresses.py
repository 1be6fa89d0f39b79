"""Nodes whose service has a fixed address. The client is made to turn to loopback instead."""

import hmac
import re
from base64 import b64encode
from hashlib import sha256

import pytest

from stepfold.engine.events import CallStarted
from stepfold.nodes.http.encoding import JSON
from support import apps, chain, complete, node, running, wait_until
from support.apps import SIGNED_IN
from support.deployed import deploy, work_off
from support.hosted import database_with, hosted, run_hosted
from support.hosted_cases import PICTURE
from support.http import Answer
from support.server import InProcess

pytestmark = pytest.mark.usefixtures("installed")


def test_slack_posts_a_message(server, tmp_path):
    server.script = lambda request: {"ok": True, "channel": request.json["channel"], "ts": "1.2"}
    parameters = {"select": "channel", "channelId": apps.locator("C0123", "id"), "text": "Hi"}
    post = hosted("slack", 2.3, parameters, "slackApi")
    done = run_hosted(tmp_path, post, slackApi={"accessToken": apps.TOKEN})
    assert done.json() == [{"ok": True, "channel": "C0123", "message_timestamp": "1.2"}]
    (sent,) = server.requests
    assert sent.path == "/slack.com/api/chat.postMessage"
    assert sent.headers["authorization"] == f"Bearer {apps.TOKEN}"


def test_a_credentials_field_is_kept_though_another_case_has_one_of_its_name(server, tmp_path):
    server.script = lambda _: {"data": {"name": "A"}}
    get = hosted(
        "erpNext", 1, {"operation": "get", "docType": "Item", "documentName": "A"}, "erpNextApi"
    )
    site = {"environment": "cloudHosted", "subdomain": "acme", "domain": "frappe.cloud"}
    run_hosted(tmp_path, get, erpNextApi=site | {"apiKey": "key", "apiSecret": apps.TOKEN})
    assert server.requests[0].path == "/acme.frappe.cloud/api/resource/Item/A"


def test_sheets_appends_a_row_for_each_item(server, tmp_path):
    sheets = {"sheets": [{"properties": {"sheetId": 0, "title": "Pets"}}]}
    server.script = lambda request: sheets | {"values": [["name", "age"], ["Rex", 3]]}
    schema = [{"id": name, "displayName": name, "type": "string"} for name in ("name", "age")]
    values = {"name": "={{ $json.pet.toUpperCase() }}", "age": "={{ $itemIndex }}"}
    parameters = {
        "operation": "append",
        "documentId": apps.locator("book", "id"),
        "sheetName": apps.locator("Pets"),
        "columns": {"mappingMode": "defineBelow", "value": values, "schema": schema},
    }
    add = hosted("googleSheets", 4.5, parameters, "googleSheetsOAuth2Api")
    done = run_hosted(tmp_path, add, [{"pet": "a"}, {"pet": "b"}], googleSheetsOAuth2Api=SIGNED_IN)
    assert done.json() == [{"name": "A", "age": 0}, {"name": "B", "age": 1}]
    assert server.requests[-1].json["values"] == [["A", 0], ["B", 1]]


def test_a_file_is_streamed_from_drive_and_signed_on_its_way_to_s3(server, tmp_path):
    def script(request):
        if request.query.get("alt") == "media":
            return Answer(PICTURE, headers={"Content-Type": "image/png"})
        if "location" in request.query:
            region = b'<LocationConstraint xmlns="s3">eu-west-1</LocationConstraint>'
            return Answer(b'<?xml version="1.0" encoding="UTF-8"?>' + region)
        return Answer() if request.method == "PUT" else {"name": "cat.png", "mimeType": "image/png"}

    server.script = script
    download = {"operation": "download", "fileId": apps.locator("f1", "id")}
    upload = {"operation": "upload", "bucketName": "pets", "fileName": "cat.png"}
    nodes = [
        hosted("googleDrive", 3, download, "googleDriveOAuth2Api", "Drive"),
        hosted("awsS3", 2, upload, "aws", "S3"),
    ]
    keys = {"region": "eu-west-1", "accessKeyId": "AKIAEXAMPLE", "secretAccessKey": apps.TOKEN}
    done = run_hosted(tmp_path, nodes, googleDriveOAuth2Api=SIGNED_IN, aws=keys)
    assert done.status == "success", done.error
    assert done.items("Drive")[0]["binary"]["data"]["fileName"] == "cat.png"
    put = server.requests[-1]
    assert (put.method, put.body) == ("PUT", PICTURE)
    assert put.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIAEXAMPLE/")


def test_shopify_is_told_the_address_and_must_sign_the_bytes_that_it_sends(server, tmp_path):
    server.script = lambda request: {"webhooks": [], "webhook": {"id": 1}}
    parameters = {"authentication": "accessToken", "topic": "orders/create"}
    trigger = hosted("shopifyTrigger", 1, parameters, "shopifyAccessTokenApi", webhookId="shop")
    keys = {"shopSubdomain": "pets", "accessToken": apps.TOKEN, "appSecretKey": "shop-5e3c7e7"}
    db = database_with(tmp_path, shopifyAccessTokenApi=keys)

    order = b'{"id":  7}'
    headers = {
        "Content-Type": "application/json",
        "X-Shopify-Topic": "orders/create",
        "X-Shopify-Shop-Domain": "pets",
        "X-Shopify-Api-Version": "2025-01",
        "X-Shopify-Hmac-Sha256": b64encode(hmac.digest(b"shop-5e3c7e7", order, "sha256")),
    }
    with InProcess(db, chain(node("Next"), start=trigger)) as ours:
        (told,) = ours.meanwhile(wait_until, lambda: [e for e in server.requests if e.body])
        for body in (b'{"id": 666}', order):
            ours.request("POST", told.json["webhook"]["address"], body, headers)
        assert [each.json() for each in ours.runs()] == [[{"id": 7}]]


def test_snowflake_records_its_query_and_its_session_is_not_stored(server, tmp_path):
    session = {"token": "session-5e3c7e7", "masterToken": "master-5e3c7e7", "parameters": []}
    lasting = {"validityInSeconds": 3600, "masterValidityInSeconds": 3600}
    rows = {"rowtype": [{"name": "N", "type": "fixed", "scale": 0}], "rowset": [["1"]], "total": 1}
    server.script = lambda _: {"success": True, "data": session | lasting | rows | {"returned": 1}}
    query = hosted("snowflake", 1, {"operation": "executeQuery", "query": "select 1"}, "snowflake")
    login = {"account": "acme", "host": "127.0.0.1", "username": "ada", "password": "hush"}
    done = run_hosted(tmp_path, query, snowflake=login)
    assert done.json() == [{"N": 1}]
    assert [each.kind for each in done.events if isinstance(each, CallStarted)] == ["command"]
    stored = (path.read_bytes() for path in tmp_path.glob("stepfold.db*") if path.is_file())
    assert b"5e3c7e7" not in b"".join(stored)


def signature(key, text):
    return b64encode(hmac.digest(key.encode(), text.encode(), "sha1")).decode()


def test_twilio_signs_the_address_with_its_query(server, tmp_path):
    server.script = lambda _: {"sinks": [], "sid": "1"}
    updates = {"updates": ["com.twilio.messaging.inbound-message.received"]}
    trigger = hosted("twilioTrigger", 1, updates, "twilioApi", webhookId="sms")
    db = database_with(tmp_path, twilioApi={"accountSid": "AC1", "authToken": apps.TOKEN})
    with InProcess(db, chain(node("Next"), start=trigger)) as ours:
        body = '[{"text": "Hi"}]'
        url = f"{ours.url}/webhook/sms/webhook?bodySHA256={sha256(body.encode()).hexdigest()}"
        for key, status in [("wrong", 401), (apps.TOKEN, 200)]:
            headers = {"Content-Type": JSON, "X-Twilio-Signature": signature(key, url)}
            assert ours.request("POST", url, body, headers).status == status
        assert [each.json("App") for each in ours.runs()] == [[{"text": "Hi"}]]


def test_survey_monkey_reads_a_stream_and_a_wrong_signature_holds_no_host(server, tmp_path):
    server.script = lambda _: {"data": [], "links": {}, "id": "1"}
    parameters = {"objectType": "survey", "event": "survey_created"}
    trigger = hosted("surveyMonkeyTrigger", 1, parameters, "surveyMonkeyApi", webhookId="poll")
    client = {"accessToken": apps.TOKEN, "clientId": "me", "clientSecret": "hush"}
    db = database_with(tmp_path, surveyMonkeyApi=client)
    with InProcess(db, chain(node("Next"), start=trigger)) as ours:
        for key, status in [("wrong", 500), ("me&hush", 200)]:
            headers = {"Sm-Signature": signature(key, body := '{"n": 1}')}
            assert ours.request("POST", "/webhook/poll/webhook", body, headers).status == status
        assert [each.json("App") for each in ours.runs()] == [[{"n": 1}]]


def test_a_failed_poll_that_the_node_only_logs_is_told(server, tmp_path, caplog):
    async def scenario(db):
        async with running(db) as runtime:
            await deploy(runtime, chain(node("Next"), start=trigger, id="mail"))
            await work_off(runtime)
            server.script = lambda _: Answer({"error": {"message": "Mailbox is locked"}}, 403)
            runtime.services.clock.ms += 60_000
            await work_off(runtime)

    server.script = lambda _: {"value": []}
    trigger = hosted("microsoftOutlookTrigger", 1, {}, "microsoftOutlookOAuth2Api")
    complete(scenario(database_with(tmp_path, microsoftOutlookOAuth2Api=SIGNED_IN)))
    assert re.search("'App' in mail: .*Mailbox is locked", caplog.text)
