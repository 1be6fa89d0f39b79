import base64

import pytest

from stepfold.nodes.sdk.errors import NodeError
from support import code, complete
from support.agents import THINK, in_order, with_model
from support.audit import faults, read_out
from support.http import Answer, Server, exported, redirect, with_credentials
from support.models import KEY, agent, ai_node, calls, chat_model, in_turn

CLAUDE = ai_node("Model", "lmChatAnthropic", 1.3, {"options": {"thinking": True}}, "anthropicApi")
NOW = {"Retry-After": "0"}


@pytest.mark.parametrize(
    ("kind", "credential", "options", "path", "sent"),
    [
        ("lmChatOpenAi", "openAiApi", {"maxTokens": 9}, "/v1", {"max_completion_tokens": 9}),
        (
            "lmChatGroq",
            "groqApi",
            {"maxTokensToSample": 9},
            "/v1",
            {"temperature": 0.7, "max_completion_tokens": 9},
        ),
        ("lmChatXAiGrok", "xAiApi", {"reasoning": "low"}, "/v1", {"reasoning_effort": "low"}),
        (
            "lmChatMistralCloud",
            "mistralCloudApi",
            {"randomSeed": 4},
            "/v1",
            {"temperature": 0.7, "top_p": 1, "random_seed": 4},
        ),
        ("lmChatDeepSeek", "deepSeekApi", {"maxTokens": -1}, "/v1", {}),
        (
            "lmChatOpenRouter",
            "openRouterApi",
            {"providerRouting": {"order": "a, b"}},
            "/v1",
            {"provider": {"order": ["a", "b"]}},
        ),
    ],
)
def test_each_vendor_is_asked_in_openais_protocol(rig, kind, credential, options, path, sent):
    with_credentials(rig.db, rig.credential(credential))
    model = ai_node("Model", kind, 1, {"options": options}, credential)
    assert rig.run(with_model(model=model)).json() == [{"output": "OK"}]
    (request,) = rig.requests
    assert request.path == f"{path}/chat/completions"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert {k: v for k, v in request.json.items() if k not in ("model", "messages")} == sent


@pytest.mark.parametrize(
    ("version", "name"), [(1, "models/gemini-2.5-flash"), (1.2, "models/gemini-3-flash-preview")]
)
def test_geminis_default_model_depends_on_the_nodes_version(rig, version, name):
    with_credentials(rig.db, rig.credential("googlePalmApi"))
    model = ai_node("Model", "lmChatGoogleGemini", version, {"options": {}}, "googlePalmApi")
    assert rig.run(with_model(model=model)).json() == [{"output": "OK"}]
    assert rig.requests[0].path == f"/v1beta/{name}:generateContent"


def test_azure_is_asked_at_its_deployment_or_at_foundry(rig):
    model = ai_node("Model", "lmChatAzureOpenAi", 1, {"model": "my/4o"}, "azureOpenAiApi")
    foundry = {"endpointType": "foundry", "foundryEndpoint": f"{rig.url}/openai/v1"}
    for fields in ({"endpoint": rig.url, "apiVersion": "2024-10-21"}, foundry):
        with_credentials(rig.db, rig.credential("azureOpenAiApi", **fields))
        assert rig.run(with_model(model=model)).json() == [{"output": "OK"}]
    sent = [(r.target, r.headers["api-key"], r.headers["authorization"]) for r in rig.requests]
    assert sent == [
        ("/openai/deployments/my%2F4o/chat/completions?api-version=2024-10-21", KEY, None),
        ("/openai/v1/chat/completions", None, f"Bearer {KEY}"),
    ]


def test_azure_is_asked_with_a_token_that_the_application_gets_from_entra_id(rig):
    kind = "azureEntraCognitiveServicesOAuth2Api"
    model = ai_node("Model", "lmChatAzureOpenAi", 1, {"model": "4o", "authentication": kind}, kind)
    with Server(lambda request: {"access_token": "issued-token"}) as entra:
        client = {"clientId": "app", "clientSecret": "apps-secret", "accessTokenUrl": entra.url}
        with_credentials(rig.db, exported(kind, endpoint=rig.url, apiVersion="1", **client))
        assert rig.run(with_model(model=model)).json() == [{"output": "OK"}]
    assert entra.requests[0].form == {
        "grant_type": "client_credentials",
        "resource": "https://cognitiveservices.azure.com/",
        "client_id": "app",
        "client_secret": "apps-secret",
    }
    (request,) = rig.requests
    assert request.target == "/openai/deployments/4o/chat/completions?api-version=1"
    assert request.headers["authorization"] == "Bearer issued-token"


def test_a_call_without_a_type_is_read_as_mistral_sends_it(rig):
    call = {"id": "D681PevKs", "function": {"name": "Think", "arguments": '{"input": "hm"}'}}
    first = {"choices": [{"message": {"content": "", "tool_calls": [call]}}]}
    assert rig.run(with_model(tool=THINK), in_turn(first, "Done")).order.count("Think") == 1


def test_anthropic_gets_its_thinking_back_and_all_results_in_one_message(rig):
    with_credentials(rig.db, rig.credential("anthropicApi"))
    blocks = [
        {"type": "thinking", "thinking": "Hm", "signature": "signed"},
        {"type": "tool_use", "id": "a", "name": "Think", "input": {"input": "x"}},
        {"type": "tool_use", "id": "b", "name": "Nope", "input": {}},
    ]
    usage = {"input_tokens": 1, "cache_read_input_tokens": 100, "output_tokens": 2}
    first = {"content": blocks, "stop_reason": "tool_use", "usage": usage}
    root = agent("Hi", 2, systemMessage="Be brief")
    finished = rig.run(with_model(root, model=CLAUDE, tool=THINK), in_turn(first, "Done"))

    assert finished.json() == [{"output": "Done"}]
    headers, body = rig.requests[1].headers, rig.chats[1]
    assert (headers["x-api-key"], bool(headers["anthropic-version"])) == (KEY, True)
    assert (body["system"], body["thinking"]["type"]) == ("Be brief", "enabled")
    assert body["messages"][1] == {"role": "assistant", "content": blocks}
    results = body["messages"][2]["content"]
    assert [(each["tool_use_id"], each["is_error"]) for each in results] == [
        ("a", False),
        ("b", True),
    ]
    assert "111 tokens in and 5 out" in read_out(rig.db, "show", "last")


def test_a_call_gets_an_id_and_its_signature_back(rig):
    signed = {"extra_content": {"google": {"thought_signature": "signed"}}}
    function = {"name": "Think", "arguments": '{"input":"x"}'}
    message = {"tool_calls": [{"id": "", "type": "function", "function": function, **signed}]}
    rig.run(with_model(tool=THINK), in_turn({"choices": [{"message": message}]}, "Done"))
    _, asked, answered = rig.chats[1]["messages"]
    assert asked["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"] != ""


def test_every_try_after_a_passing_failure_is_in_the_log(rig):
    finished = rig.run(with_model(), lambda body: Answer({}, 503, NOW))
    assert finished.error == "The server of 'Model' answered 503 Service Unavailable"
    assert len(rig.chats) == sum("makes model call" in line for line in finished.history) == 3
    assert rig.run(with_model(), in_order(Answer({}, 429, NOW), "OK")).status == "success"


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": []},
        {"choices": [{"message": {"content": 5}}]},
        Answer(b"<html>", headers={"Content-Type": "text/html"}),
    ],
)
def test_a_reply_of_another_form_is_named_as_that(rig, reply):
    finished = rig.run(with_model(), lambda body: reply)
    assert finished.error == "The reply to 'Model' is not of the expected form"


def test_a_tool_call_that_was_cut_short_is_not_made(rig):
    call = {"id": "a", "type": "function", "function": {"name": "Think", "arguments": "{}"}}
    reply = {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "length"}]}
    finished = rig.run(with_model(tool=THINK), lambda body: reply)
    assert "ran out of tokens" in finished.error
    assert "Think" not in finished.order


def test_the_key_stays_out_of_the_log_and_the_operators_own_out_of_requests(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "operators")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Own: operators")
    refusal = Answer({"error": {"message": f"Wrong key: {KEY}"}}, 401)
    rig.run(with_model(), lambda body: refusal)
    assert len(rig.requests) == 1
    assert "operators" not in str(rig.requests[0].headers)
    assert "Wrong key: ********" in read_out(rig.db, "show", "last")
    stored = [file.read_bytes() for file in rig.db.parent.iterdir() if file.is_file()]
    assert KEY.encode() not in b"".join(stored)


def test_the_key_goes_to_no_other_origin_and_to_no_domain_that_it_rules_out(rig):
    with Server(lambda request: Answer({}, 400)) as other:
        rig.run(with_model(), lambda body: redirect(other.url, 307))
        assert other.requests[0].headers["authorization"] is None

        limits = {"allowedHttpRequestDomains": "domains", "allowedDomains": "localhost"}
        with_credentials(rig.db, rig.credential(**limits))
        finished = rig.run(with_model(model=chat_model(baseURL=other.url)))
    assert finished.error == "The credential may not be used with 127.0.0.1"
    assert len(other.requests) == 1


def test_an_image_is_sent_with_each_turn_and_stored_once(rig):
    data = base64.b64encode(b"not quite a picture").decode()
    file = f"{{data: '{data}', mimeType: 'image/png'}}"
    picture = code("Picture", f"return [{{json: {{}}, binary: {{data: {file}}}}}]")
    script = in_turn(calls(("Think", {"input": "hm"})), "A cat")
    rig.run(with_model(before=[picture], tool=THINK), script)
    assert rig.said[0][1]["image_url"] == {"url": f"data:image/png;base64,{data}"}
    assert data not in read_out(rig.db, "history", "last", "--json")
    assert faults(rig.db) == []


@pytest.mark.parametrize("host", ["169.254.169.254", "0xa9fea9fe", "[fe80::1]"])
def test_an_sdk_is_lent_no_client_for_a_link_local_address(host):
    transport = pytest.importorskip("stepfold.nodes.ai.transport")
    lent = transport.Transport(None, None, 0).lent(f"http://{host}/v1")  # it has no way to send
    with pytest.raises(NodeError, match="link-local"):
        complete(lent.__aenter__())
