"""A sub-node is shown as used exactly when it was, with the calls that it made."""

import json
from contextlib import closing

import pytest

from stepfold.audit.views.log import Log, SnapshotCache
from stepfold.audit.views.moment import moment
from stepfold.audit.views.node_run import node_run
from stepfold.audit.why import why
from stepfold.store import open_store
from support import chain, node
from support.agents import CALCULATOR, THINK, Rig, in_order, with_model
from support.audit import erase, faults, read_out, rehashed, sql, told, unread
from support.http import Answer
from support.models import agent, ai_node, attach, calls, chat_model, in_turn
from support.retrieval import FACTS, embeddings, filling, loader, require_extra, simple

MEMORY = ai_node(
    "Memory", "memoryBufferWindow", 1.3, {"sessionIdType": "customKey", "sessionKey": "one"}
)
PARSER = ai_node(
    "Parser", "outputParserStructured", 1.3, {"jsonSchemaExample": '{"n": 1}', "autoFix": True}
)
FIT = json.dumps({"output": {"n": 2}})


@pytest.fixture
def rig(db):
    with Rig(db) as started:
        yield started


def used(db, finished, step=None):
    """The number of calls of each sub-node that is shown as used, or None if that is not known."""
    with closing(open_store(str(db), "read")) as store:
        log = Log(store, store.run(finished.id), SnapshotCache())
        return {
            each.node: node_run(log, each.node, step, 0, 25).call_count if each.runs else None
            for each in moment(log, step).used
        }


def with_everything():
    root = agent("Hi", parameters={"needsFallback": True, "hasOutputParser": True})
    spare = chat_model("Spare")
    spare["parameters"]["model"] = "large"
    attached = {"memory": MEMORY, "parser": PARSER, "tool": [THINK, CALCULATOR]}
    document = with_model(root, model=[chat_model(), spare], **attached)
    mender = chat_model("Mender")
    mender["parameters"]["model"] = "tiny"
    return attach(document, "Parser", model=mender)


def test_an_agent_uses_its_model_memory_and_parser_and_not_their_stand_ins(db, rig):
    ran = rig.run(with_everything(), in_turn(calls(("Think", {"input": "Hm"})), FIT))
    assert used(db, ran) == {"Model": 2, "Memory": 0, "Parser": 0}
    assert used(db, ran, step=2) == {"Model": 1, "Memory": 0, "Parser": 0}
    assert used(db, ran, step=1) == {}
    assert told(db, ran, "Model")[:2] == [
        "Model was used by Agent, at step 2.",
        "It made 2 calls to small, with 20 tokens in and 6 out.",
    ]
    assert told(db, ran, "Memory")[0] == "Memory was used by Agent, at step 2."
    assert told(db, ran, "Spare") == [
        "Spare was not used.",
        "It is attached to Agent (ai_languageModel); Agent did not use it at step 2.",
        "It is the fallback model, which is asked only when the first model fails.",
    ]
    assert told(db, ran, "Mender")[0] == "Mender was not used."
    assert told(db, ran, "Calculator")[0] == "Calculator did not run."
    with unread(db, ran) as run:
        assert why(run, "Memory").verdict == "ran"
    assert '["Memory<br/>step 2"]:::ran' in read_out(db, "show", "last", "--graph")
    assert faults(db) == []
    erase(db, ran)
    assert used(db, ran) == {"Model": 2, "Memory": 0, "Parser": 0}
    assert told(db, ran, "Model")[1] == "It made 2 calls."


def test_each_call_belongs_to_the_model_that_made_it(db, rig):
    ran = rig.run(with_everything(), in_order(Answer({}, 400), "No JSON", FIT))
    assert used(db, ran) == {"Model": 1, "Spare": 1, "Mender": 1, "Memory": 0, "Parser": 0}
    assert told(db, ran, "Mender")[1].startswith("It made 1 call to tiny")


def test_a_store_uses_its_loader_splitter_and_embeddings_and_so_does_one_within_a_tool(db, rig):
    require_extra()
    document = filling(simple("insert"), document=loader(textSplittingMode="custom"))
    attach(document, "Load", splitter=ai_node("Split", "textSplitterCharacterTextSplitter"))
    assert used(db, rig.run(document, items=FACTS)) == {"Load": 0, "Split": 0, "Embed": 1}
    document["nodes"][-2]["parameters"] = {}  # the loader now splits by itself
    assert used(db, rig.run(document, items=FACTS)) == {"Load": 0, "Embed": 1}

    asking = ai_node("Ask", "chainRetrievalQa", 1.6, {"promptType": "define", "text": "Cats?"})
    document = with_model(asking, retriever=ai_node("Find", "retrieverVectorStore"))
    attach(
        attach(document, "Find", vectorStore=simple("retrieve")), "Store", embedding=embeddings()
    )
    assert used(db, rig.run(document)) == {"Find": 0, "Store": 0, "Embed": 1, "Model": 1}

    document = with_model(tool=simple("retrieve-as-tool", toolDescription="Facts"))
    attach(document, "Store", embedding=embeddings())
    assert used(db, ran := rig.run(document, in_turn("No need"))) == {"Model": 1}
    assert told(db, ran, "Embed")[1] == "It is attached to Store (ai_embedding); Store has not run."
    ran = rig.run(document, in_turn(calls(("Store", {"input": "Cats"})), "They purr"))
    assert used(db, ran) == {"Model": 2, "Embed": 1}
    assert told(db, ran, "Embed")[:2] == ["Embed was used by Store, at step 3.", "It made 1 call."]


def test_a_root_that_is_disabled_uses_nothing(db, rig):
    document = chain(agent("Hi", settings={"disabled": True}), node("After"))
    ran = rig.run(attach(document, "Agent", model=chat_model()))
    assert used(db, ran) == {}
    assert "Agent was disabled at step 2, and so used nothing" in told(db, ran, "Model")[1]


def test_a_log_of_format_1_tells_what_its_calls_show_and_no_more(db, rig):
    ran = rig.run(with_everything(), in_turn(FIT))
    bare = "json_remove(body, '$.used', '$.sub_node', '$.notes.used')"
    events = sql(db, f"select step, type, at, {bare} from events order by seq")
    for seq, (*_, body, link) in enumerate(rehashed(ran.id, events), 1):
        sql(db, "update events set body = ?, hash = ? where seq = ?", body, link, seq)

    assert used(db, ran) == {"Model": 1, "Memory": 0, "Parser": None}
    assert told(db, ran, "Parser")[0] == "Parser may have been used by Agent, at step 2."
    assert told(db, ran, "Spare")[0] == "Spare was not used."
