"""The vendors' own nodes pass no cut answer off as whole."""

import json

import pytest

from support import chain, run
from support.http import with_credentials
from support.model_replies import FORMS
from support.vendors import CREDENTIALS, VendorServer, messaging, require_vendors


def cut(protocol, **changes):
    return FORMS[protocol].whole({"model": "small"}, "You may", []) | changes


CHOICE = {"message": {"role": "assistant", "content": "You may"}, "finish_reason": "length"}
CANDIDATE = {"content": {"parts": [{"text": "You may"}]}, "finishReason": "MAX_TOKENS"}


@pytest.mark.parametrize(
    ("kind", "version", "reply"),
    [
        ("anthropic", 1, cut("messages", stop_reason="max_tokens")),
        ("googleGemini", 1, cut("generateContent", candidates=[CANDIDATE])),
        ("ollama", 1, cut("chat", done_reason="length")),
        ("openAi", 1.8, cut("completions", choices=[CHOICE])),
        ("openAi", 2, cut("responses", incomplete_details={"reason": "max_output_tokens"})),
    ],
)
def test_only_the_item_whose_answer_was_cut_is_marked(tmp_path, kind, version, reply):
    require_vendors()
    with VendorServer(lambda body: reply if "lengthy" in json.dumps(body) else "OK") as server:
        db = with_credentials(tmp_path / "stepfold.db", server.credential(CREDENTIALS[kind]))
        done = run(chain(messaging(kind, version)), [{"q": "short"}, {"q": "lengthy"}], db=db)
    assert [each.get("truncated") for each in done.json()] == [None, True]
