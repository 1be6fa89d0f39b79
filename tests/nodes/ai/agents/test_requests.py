"""What each vendor's own API is asked, and how its replies are read."""

import pytest

from support import code
from support.agents import MODELS, THINK, in_order, model_with, with_model
from support.audit import read_out
from support.http import Answer, with_credentials
from support.model_replies import FORMS
from support.models import KEY, agent, ai_node, calls, in_turn

CHAIN = ai_node("Chain", "chainLlm", 1.7, {"promptType": "define", "text": "Hi"})
THINKS = in_turn(calls(("Think", {"input": "hm"})), "Done")


def options_in(body):
    return {k: v for k, v in body.items() if k not in ("model", "messages", "input", "contents")}


@pytest.mark.parametrize(
    ("parameters", "path"),
    [
        ({}, "/v1/responses"),
        ({"responsesApiEnabled": False}, "/v1/chat/completions"),
        ({"responsesApiEnabled": False, "model": "gpt-5.1-codex"}, "/v1/responses"),
    ],
)
def test_openai_1_3_asks_the_responses_api_unless_that_is_off(rig, parameters, path):
    finished = rig.run(with_model(model=model_with("responses", **parameters), tool=THINK), THINKS)
    assert finished.json() == [{"output": "Done"}]
    assert [each.path for each in rig.requests] == [path] * 2


def test_the_options_of_the_responses_api_are_in_its_words(rig):
    form = {"type": "json_schema", "schema": '{"type": "object"}', "verbosity": "low"}
    options = {
        "maxTokens": 99,
        "frequencyPenalty": 1,
        "reasoningEffort": "high",
        "textFormat": {"textOptions": form},
        "metadata": '{"team": "a"}',
        "promptConfig": {"promptOptions": {"promptId": "pmpt_1", "variables": '{"x": "y"}'}},
        "serviceTier": "flex",
        "extraBody": '{"store": false}',
    }
    finished = rig.run(
        with_model(CHAIN, model=model_with("responses", options=options)), lambda body: '{"a":1}'
    )
    assert finished.json() == [{"text": '{"a":1}'}]
    named = {"type": "json_schema", "name": "my_schema", "schema": {"type": "object"}}
    assert options_in(rig.chats[0]) == {
        "max_output_tokens": 99,
        "reasoning": {"effort": "high"},
        "include": ["reasoning.encrypted_content"],
        "text": {"format": named, "verbosity": "low"},
        "metadata": {"team": "a"},
        "prompt": {"id": "pmpt_1", "variables": {"x": "y"}},
        "service_tier": "flex",
        "store": False,
    }


@pytest.mark.parametrize(
    ("name", "sent"), [("gpt-5-mini", "low"), ("openai/gpt-oss-120b", "low"), ("gpt-4o", None)]
)
def test_reasoning_effort_goes_to_any_model_that_is_not_known_to_refuse_it(rig, name, sent):
    model = model_with(
        "completions", model=f"={{{{ '{name}' }}}}", options={"reasoningEffort": "low"}
    )
    rig.run(with_model(model=model))
    assert rig.chats[0].get("reasoning_effort") == sent


def test_built_in_tools_stand_beside_the_agents_own_and_their_work_comes_back(rig):
    built_in = {
        "webSearch": {"allowedDomains": "a.example, b.example", "city": "Oslo"},
        "codeInterpreter": True,
        "fileSearch": {"vectorStoreIds": '["vs_1"]', "maxResults": 2},
    }
    first = FORMS["responses"].whole({"model": ""}, "", [("a", "Think", {"input": "hm"})])
    first["output"][:0] = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
    ]
    last = FORMS["responses"].whole({"model": ""}, "Done", [])
    remark = FORMS["responses"].whole({"model": ""}, "Looking. ", [])["output"][0]
    last["output"].insert(0, remark | {"phase": "commentary"})
    model = model_with("responses", builtInTools=built_in)
    finished = rig.run(with_model(model=model, tool=THINK), in_order(first, last))

    assert finished.json() == [{"output": "Done"}]
    own, *others = rig.chats[0]["tools"]
    assert (own["type"], own["name"], own["strict"]) == ("function", "Think", False)
    assert others == [
        {
            "type": "web_search",
            "search_context_size": "medium",
            "user_location": {"type": "approximate", "city": "Oslo"},
            "filters": {"allowed_domains": ["a.example", "b.example"]},
        },
        {"type": "code_interpreter", "container": {"type": "auto"}},
        {"type": "file_search", "vector_store_ids": ["vs_1"], "max_num_results": 2},
    ]
    _, reasoning, search, call, result = rig.chats[1]["input"]
    assert [reasoning, search] == first["output"][:2]
    assert (call["id"], call["call_id"], result["call_id"]) == ("fc_a", "a", "a")


def test_a_conversation_that_openai_stores_is_sent_each_item_once(rig):
    model = model_with("responses", options={"conversationId": "conv_1"})
    rig.run(with_model(model=model, tool=THINK), in_order(calls(("Think", {"input": "x"})), "OK"))
    assert [each["conversation"] for each in rig.chats] == ["conv_1"] * 2
    assert [each["type"] for each in rig.chats[1]["input"]] == ["function_call_output"]


def test_a_server_without_the_responses_api_is_named_as_that(rig):
    rig.run(with_model(model=MODELS["responses"]), lambda body: Answer({}, 404))
    assert "turn Use Responses API off" in read_out(rig.db, "show", "last")


SAMPLING = {"temperature": 0.2, "topK": 4}
SAMPLED = {"temperature": 0.2, "top_k": 4}
DISABLED = {"thinking": {"type": "disabled"}}


@pytest.mark.parametrize(
    ("version", "name", "options", "sent"),
    [
        (1.6, "claude-sonnet-5", SAMPLING, {"max_tokens": 4096}),
        (1.6, "claude-opus-4-7", SAMPLING, {"max_tokens": 16384}),
        (1.6, "claude-opus-4-1-20250805", SAMPLING, {"max_tokens": 16384} | SAMPLED),
        (1.6, "claude-3-5-haiku-20241022", SAMPLING, {"max_tokens": 8192} | SAMPLED),
        (1.6, "a-gateways-name", SAMPLING | {"maxTokensToSample": 9}, {"max_tokens": 9} | SAMPLED),
        (1.6, "claude-sonnet-5", {"thinkingMode": "disabled"}, {"max_tokens": 4096} | DISABLED),
        (1.3, "claude-sonnet-4-6", {"thinking": False}, {"max_tokens": 16384} | DISABLED),
        (
            1.5,
            "claude-sonnet-4-6",
            SAMPLING | {"thinkingMode": "manual", "thinkingBudget": 5000},
            {"max_tokens": 9096, "thinking": {"type": "enabled", "budget_tokens": 5000}},
        ),
        (1.6, "claude-sonnet-5", {"streaming": True}, {"max_tokens": 4096, "stream": True}),
    ],
)
def test_anthropic_is_sent_what_its_model_takes(vendors, version, name, options, sent):
    parameters = {"model": name, "options": options}
    model = ai_node("Model", "lmChatAnthropic", version, parameters, "anthropicApi")
    assert vendors.run(with_model(model=model)).json() == [{"output": "OK"}]
    assert options_in(vendors.chats[0]) == sent


def test_gemini_gets_its_own_options_and_its_signature_back(vendors):
    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]
    options = {"topK": 7, "maxOutputTokens": 99, "safetySettings": {"values": safety}}
    call = {"functionCall": {"id": "a", "name": "Think", "args": {"input": "x"}}}
    parts = [{"text": "Hm", "thought": True}, call | {"thoughtSignature": "signed"}]
    first = FORMS["generateContent"].reply(parts, finishReason="STOP")
    root = agent("Hi", systemMessage="Be brief")
    model = model_with("generateContent", options=options)
    finished = vendors.run(with_model(root, model=model, tool=THINK), in_turn(first, "Done"))

    assert finished.json() == [{"output": "Done"}]
    headers, body = vendors.requests[1].headers, vendors.chats[1]
    assert (headers["x-goog-api-key"], headers["authorization"]) == (KEY, None)
    assert body["generationConfig"] == {"topK": 7, "maxOutputTokens": 99}
    assert body["safetySettings"] == safety
    assert body["systemInstruction"] == {"parts": [{"text": "Be brief"}]}
    assert body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"]["type"] == "object"
    _, said, answered = body["contents"]
    assert said == {"role": "model", "parts": parts[1:]}
    result = answered["parts"][0]["functionResponse"]
    assert (answered["role"], result["id"], result["name"]) == ("user", "a", "Think")


def test_ollama_gets_its_own_options(vendors):
    options = {"numCtx": 8192, "topK": 7, "useMMap": False, "think": False, "keepAlive": "-1"}
    model = model_with("chat", options=options)
    assert vendors.run(with_model(model=model, tool=THINK), THINKS).json() == [{"output": "Done"}]
    request, body = vendors.requests[1], vendors.chats[1]
    assert (request.path, request.headers["authorization"]) == ("/api/chat", f"Bearer {KEY}")
    assert body["options"] == {"num_ctx": 8192, "top_k": 7, "use_mmap": False}
    assert (body["think"], body["keep_alive"]) == (False, -1)
    _, said, result = body["messages"]
    assert said["tool_calls"][0]["function"] == {"name": "Think", "arguments": {"input": "hm"}}
    assert result["tool_name"] == "Think"


def test_an_image_is_sent_in_each_vendors_form(vendors):
    file = "{data: 'AAAA', mimeType: 'image/png'}"
    picture = code("Picture", f"return [{{json: {{}}, binary: {{data: {file}}}}}]")
    for protocol in ("responses", "generateContent", "chat", "messages"):
        vendors.run(with_model(before=[picture], model=MODELS[protocol]))
    responses, gemini, ollama, anthropic = vendors.chats
    assert responses["input"][0]["content"][1]["image_url"] == "data:image/png;base64,AAAA"
    inline = gemini["contents"][0]["parts"][1]["inlineData"]
    assert inline == {"mimeType": "image/png", "data": "AAAA"}
    assert ollama["messages"][0]["images"] == ["AAAA"]
    assert anthropic["messages"][0]["content"][0]["source"]["data"] == "AAAA"


def test_groups_of_options_that_are_still_n8ns_defaults_ask_for_nothing(rig):
    options = {
        "textFormat": {"textOptions": [{"type": "text"}]},
        "promptConfig": {"promptOptions": [{"promptId": ""}]},
    }
    model = model_with("responses", model="small", options=options)
    assert rig.run(with_model(model=model)).json() == [{"output": "OK"}]
    assert options_in(rig.chats[0]) == {}


def mistral(name):
    return ai_node("Mistral", "lmChatMistralCloud", 1, {"model": name}, "mistralCloudApi")


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (model_with("messages", options={"thinking": True}), {"a": 1}),
        (MODELS["messages"], {"text": '{"a":1}'}),
        (mistral("magistral-medium-latest"), {"a": 1}),
        (mistral("magistral-small-2506"), {"text": '{"a":1}'}),
    ],
)
def test_a_chain_reads_the_json_of_the_thinking_models_whose_json_n8n_reads(vendors, model, output):
    with_credentials(vendors.db, vendors.credential("mistralCloudApi"))
    document = with_model(CHAIN, model=model)
    assert vendors.run(document, lambda body: '{"a":1}').json() == [output]
    assert vendors.run(document, lambda body: "Words").json() == [{"text": "Words"}]


def test_mistral_gets_the_calls_of_another_model_under_ids_that_it_takes(rig):
    with_credentials(rig.db, rig.credential("mistralCloudApi"))
    root, models = (
        agent("Hi", parameters={"needsFallback": True}),
        [MODELS["completions"], mistral("m")],
    )
    script = in_order(calls(("Think", {"input": "hm"})), Answer({}, 400), "Done")
    assert rig.run(with_model(root, model=models, tool=THINK), script).json() == [
        {"output": "Done"}
    ]
    _, called, result = rig.chats[-1]["messages"]
    assert called["tool_calls"][0]["id"] == (call_id := result["tool_call_id"])
    assert (len(call_id), call_id.isalnum()) == (9, True)
