"""Replies that are streamed into a draft, in each vendor's protocol."""

import threading

import pytest

from stepfold.nodes.ai.conversation import Conversation
from support.agents import MODELS, THINK, in_order, with_model
from support.audit import read_out
from support.http import HANG_UP, Answer, Server, redirect
from support.model_replies import END, FORMS
from support.models import agent, calls, chat_model, in_turn, pieces

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Too busy"}}

each_protocol = pytest.mark.parametrize("protocol", MODELS)


class Sendings(list):
    """A draft that keeps the pieces of each sending."""

    def __init__(self):
        self.has_text = threading.Event()

    def restart(self):
        self.append([])

    def add(self, text):
        self[-1].append(text)
        self.has_text.set()


@pytest.fixture
def draft(vendors, pauses, monkeypatch):
    """Every turn is given it."""
    sendings, say = Sendings(), Conversation.say
    monkeypatch.setattr(Conversation, "say", lambda *a, **k: say(*a, **k | {"draft": sendings}))
    return sendings


@each_protocol
def test_pieces_arrive_as_they_are_written_and_the_log_has_whole_turns(rig, draft, protocol):
    first = pieces("Let ", draft.has_text, "me see", calls(("Think", {"input": "é"})))
    finished = rig.run(with_model(model=MODELS[protocol], tool=THINK), in_turn(first, "All done"))
    assert finished.json() == [{"output": "All done"}]
    assert draft == [["Let ", "me see"], ["All", " done"]]
    assert "Think" in finished.order
    assert "20 tokens in and 6 out" in read_out(rig.db, "show", "last")


@pytest.mark.parametrize("protocol", ["completions", "messages", "responses"])
def test_an_emoji_that_is_split_between_pieces_is_put_together(rig, draft, protocol):
    split = pieces("Hi \ud83d", "\ude00", " \ud83d")
    finished = rig.run(with_model(model=MODELS[protocol]), in_turn(split))
    assert finished.json() == [{"output": "Hi 😀 \ufffd"}]
    assert draft == [["Hi ", "😀", " ", "\ufffd"]]


@each_protocol
@pytest.mark.parametrize("fault", [HANG_UP, END, OVERLOADED], ids=["dropped", "ended", "error"])
def test_a_stream_that_breaks_off_is_asked_for_again(rig, draft, protocol, fault):
    script = in_order(pieces("You may", draft.has_text, fault), "You may not")
    assert rig.run(with_model(model=MODELS[protocol]), script).json() == [{"output": "You may not"}]
    assert draft == [["You may"], ["You", " may", " not"]]


@each_protocol
def test_a_server_that_does_not_stream_gives_one_piece(rig, draft, protocol):
    finished = rig.run(
        with_model(model=MODELS[protocol]), lambda body: FORMS[protocol].whole(body, "At once", [])
    )
    assert (finished.json(), draft) == ([{"output": "At once"}], [["At once"]])


def test_the_fallback_model_starts_the_draft_again(rig, draft):
    root = agent("Hi", parameters={"needsFallback": True})
    models = [chat_model(maxRetries=0), chat_model("Spare")]
    finished = rig.run(with_model(root, model=models), in_order(pieces("Half", END), "Whole"))
    assert (finished.json(), draft) == ([{"output": "Whole"}], [["Half"], ["Whole"]])


def test_a_stream_follows_a_redirect_without_the_key_and_must_not_fall_silent(rig, draft):
    form = FORMS["completions"]
    silent = pieces("Half", threading.Event())
    with Server(lambda request: form.answer(request.json, silent, other.closing)) as other:
        model = chat_model(timeout=300, maxRetries=0)
        finished = rig.run(with_model(model=model), lambda body: redirect(other.url, 307))
        other.wait_for(1)
    assert finished.error == "127.0.0.1 did not answer in 300 ms"
    assert other.requests[0].headers["authorization"] is None


def test_calls_and_reasoning_are_gathered_as_other_servers_send_them(rig, draft):
    form = FORMS["completions"]

    def call(id, arguments):
        function = {"name": "Think", "arguments": arguments}
        return form.chunk(role="assistant", tool_calls=[{"id": id, "function": function}])

    def thought(**fields):
        return form.chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    events = [
        *(thought(text="H"), thought(text="m"), thought(signature="signed")),
        *(call("a", '{"input":'), call("a", '"x"}'), call("b", '{"input":"y"}')),
        form.chunk("stop"),
    ]
    first = Answer(map(form.framed, events), headers={"Content-Type": form.content_type})
    rig.run(with_model(tool=THINK), in_order(first, "Done"))
    said = rig.chats[1]["messages"][1]
    made = [(each["id"], each["function"]["arguments"]) for each in said["tool_calls"]]
    assert made == [("a", '{"input":"x"}'), ("b", '{"input":"y"}')]
    assert said["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Hm", "signature": "signed"}
    ]
    assert draft == [[], ["Done"]]
