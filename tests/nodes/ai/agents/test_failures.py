"""Replies that are no answer, though their status is 200, and the pauses between tries."""

import asyncio

import pytest

from stepfold.scheduler.drive.host import BaseHost
from support.agents import MODELS, THINK, in_order, model_with, with_model
from support.audit import after, read_out
from support.http import Answer
from support.model_replies import FORMS, OUTPUT_TOKENS
from support.models import agent, ai_node, calls, chat_model
from support.running import FrozenClock, complete, plan_of, running

HALF = "You may"
ASKED = {"promptType": "define", "text": "Hi"}


def half(protocol, **changes):
    return FORMS[protocol].whole({"model": "small"}, HALF, []) | changes


def choice(reason, message=None, **fields):
    return {
        "choices": [{"message": message or {"content": HALF}, "finish_reason": reason, **fields}]
    }


def candidate(reason):
    return FORMS["generateContent"].reply([{"text": HALF}], finishReason=reason)


def incomplete(reason):
    return half("responses", status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("completions", choice("error")),
        ("completions", choice("stop", native_finish_reason="MALFORMED_FUNCTION_CALL")),
        ("completions", choice("insufficient_system_resource")),
        ("completions", choice("tool_calls", {"content": None})),
        ("completions", choice("stop", error={"code": 502, "message": "Upstream"})),
        ("completions", {"error": {"code": 429, "message": "Upstream"}}),
        ("completions", Answer({"error": {"code": "tool_use_failed"}}, 400)),
        ("messages", {"type": "error", "error": {"type": "overloaded_error"}}),
        ("messages", half("messages", stop_reason="schema_enforcement_failed")),
        ("responses", half("responses", status="failed", error={"code": "server_error"})),
        ("responses", half("responses", status="cancelled")),
        ("generateContent", candidate("MALFORMED_FUNCTION_CALL")),
        ("chat", {"error": "the model runner has stopped"}),
    ],
)
def test_a_failed_generation_is_asked_for_again(vendors, pauses, protocol, reply):
    finished = vendors.run(with_model(model=MODELS[protocol]), in_order(reply, "You may not"))
    assert (finished.json(), pauses) == ([{"output": "You may not"}], [1000])


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}


@pytest.mark.parametrize(
    ("protocol", "reply", "words"),
    [
        ("completions", choice("content_filter"), "content filter"),
        ("completions", choice("stop", {"refusal": "No"}), "refused"),
        ("completions", {"error": {"code": 400, "message": "Too long"}}, "reported an error"),
        ("completions", Answer({"error": {"code": "insufficient_quota"}}, 429), "429"),
        ("messages", half("messages", stop_reason="refusal"), "refused"),
        ("responses", half("responses", output=[REFUSAL]), "refused"),
        ("responses", incomplete("content_filter"), "content filter"),
        ("responses", half("responses", error={"code": "invalid_prompt"}), "reported an error"),
        ("generateContent", candidate("SAFETY"), "content filter"),
        ("generateContent", {"promptFeedback": {"blockReason": "OTHER"}}, "content filter"),
    ],
)
def test_what_another_try_would_not_mend_fails_at_once(vendors, protocol, reply, words):
    assert words in vendors.run(with_model(model=MODELS[protocol]), lambda body: reply).error
    assert len(vendors.chats) == 1


@pytest.mark.parametrize(
    ("protocol", "reply", "limit"),
    [
        ("completions", choice("length"), "maxTokens"),
        ("messages", half("messages", stop_reason="max_tokens"), "maxTokensToSample"),
        ("responses", incomplete("max_output_tokens"), "maxTokens"),
        ("generateContent", candidate("MAX_TOKENS"), "maxOutputTokens"),
        ("chat", half("chat", done_reason="length"), "numPredict"),
    ],
)
def test_a_cut_answer_fails_or_is_marked_if_the_limit_is_ones_own(vendors, protocol, reply, limit):
    finished = vendors.run(with_model(model=MODELS[protocol]), lambda body: reply)
    assert finished.error == "The model ran out of tokens in the middle of its answer"
    finished = vendors.run(with_model(model=model_with(protocol, options={limit: 2})))
    assert finished.json() == [{"output": HALF, "truncated": True}]


def test_a_response_that_has_used_up_the_limit_is_cut_whatever_its_status(rig):
    model = model_with("responses", options={"maxTokens": OUTPUT_TOKENS})
    assert rig.run(with_model(model=model)).json() == [{"output": "OK", "truncated": True}]
    assert "cut short: the model ran out of tokens" in read_out(rig.db, "history", "last")


def test_only_plain_text_may_be_cut_and_no_model_is_asked_to_make_up_the_rest(rig):
    chain = ai_node("Chain", "chainLlm", 1.7, ASKED)
    limited, cut = chat_model(maxTokens=2), lambda body: choice("length")
    marked = rig.run(with_model(chain, model=limited), cut)
    assert marked.json() == [{"text": HALF, "truncated": True}]

    listing = ai_node("Chain", "chainLlm", 1.7, ASKED | {"hasOutputParser": True})
    attributes = {"attributes": {"attributes": [{"name": "a"}]}, "text": "Hi"}
    for document in (
        with_model(listing, model=limited, parser=ai_node("List", "outputParserItemList")),
        with_model(ai_node("Extract", "informationExtractor", 1.2, attributes), model=limited),
        with_model(ai_node("Sum", "chainSummarization", 2), model=limited),
    ):
        rig.requests.clear()
        assert "ran out of tokens" in rig.run(document, items=[{"text": "Long"}]).error
        assert len(rig.chats) == 1


def test_retry_on_fail_asks_again_only_for_the_answer_that_was_cut(rig):
    root = agent("Hi", settings={"retryOnFail": True})
    script = in_order(calls(("Think", {"input": "hm"})), choice("length"), "Whole")
    assert rig.run(with_model(root, tool=THINK), script).json() == [{"output": "Whole"}]


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        ("{}", None),
        ('{"error": "I cannot"}', None),
        ('{"output": {"title": "Ann"}}', None),
        ('{"output": {"pets": [{"species": "cat"}]}}', None),
        ('{"output": {}}', {}),
        ('{"output": {"name": "Ann", "age": 9}}', {"name": "Ann"}),
        ('{"output": {"output": {"name": "Ann"}}}', {"name": "Ann"}),
    ],
)
def test_an_answer_with_none_of_the_optional_fields_does_not_become_empty(rig, answer, output):
    example = {"jsonSchemaExample": '{"name": "x", "pets": [{"kind": "x"}]}'}
    parser = ai_node("Parser", "outputParserStructured", 1.2, example)
    root = agent("Hi", parameters={"hasOutputParser": True})
    finished = rig.run(with_model(root, parser=parser), lambda body: answer)
    if output is None:
        assert finished.error == "The model's answer does not have the required form"
    else:
        assert finished.json() == [{"output": output}]


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34.5s"}
LATER = "Tue, 01 Jan 2030 12:01:30 GMT"
"""90 s after the moment at which the virtual clock stands."""


@pytest.mark.parametrize(
    ("headers", "error", "pause_ms"),
    [
        ({"Retry-After": "120"}, {}, 120_000),
        ({"Retry-After": "1.5"}, {}, 1500),
        ({"Retry-After": "1", "retry-after-ms": "250"}, {}, 250),
        ({"Retry-After": LATER}, {}, 90_000),
        ({"Retry-After": LATER, "Date": "Tue, 01 Jan 2030 12:01:25 GMT"}, {}, 5000),
        ({"Retry-After": "Tuesday, 01-Jan-30 11:00:00 GMT"}, {}, 0),
        ({}, {"details": [{"@type": "other"}, RETRY_INFO]}, 34_500),
        ({"Retry-After": "soon"}, {}, 1000),
    ],
)
def test_every_form_of_retry_after_is_obeyed(rig, pauses, headers, error, pause_ms):
    script = in_order(Answer({"error": error}, 429, headers), "OK")
    assert (rig.run(with_model(), script).status, pauses) == ("success", [pause_ms])


@pytest.mark.parametrize(
    ("headers", "error"),
    [
        ({"Retry-After": "90"}, {}),
        ({"Retry-After": LATER}, {}),
        ({"retry-after-ms": "90000"}, {}),
        ({}, {"details": [RETRY_INFO | {"retryDelay": "90s"}]}),
    ],
)
def test_after_a_restart_it_waits_for_the_rest_of_the_time(
    rig, pauses, monkeypatch, headers, error
):
    rig.chat, clock = in_order(Answer({"error": error}, 429, headers), "OK"), FrozenClock()
    is_pausing = asyncio.Event()

    async def pause_for_ever(_host, _duration_ms):
        is_pausing.set()
        await asyncio.Future()

    async def stop_in_the_pause():
        async with running(rig.db, clock) as runtime:
            run_id, _ = await runtime.start(plan_of(with_model()))
            await is_pausing.wait()
        return run_id

    with monkeypatch.context() as first_process:
        first_process.setattr(BaseHost, "pause", pause_for_ever)
        run_id = complete(stop_in_the_pause())

    async def resume(runtime):
        await runtime.repairs.resume(run_id)
        return run_id

    clock.ms += 30_000
    assert after(rig.db, resume, clock=clock).json() == [{"output": "OK"}]
    assert (len(rig.chats), pauses) == (2, [60_000])


def test_a_server_that_asks_for_too_long_a_wait_is_not_asked_again(rig, pauses):
    finished = rig.run(with_model(), lambda body: Answer({}, 429, {"Retry-After": "3600"}))
    assert finished.error.endswith("asked for a wait of 3,600 s. A call waits 600 s at most")
    assert (len(rig.chats), pauses) == (1, [])
