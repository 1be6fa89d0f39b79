"""A long list is sent, and read through the API, a piece at a time and off the event loop."""

import json
import threading

import pytest

from stepfold.nodes.builtin.flow.no_op import NoOp
from stepfold.nodes.sdk.attachments import make_file
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.sdk.values import stringify
from stepfold.nodes.secrets import MASK
from stepfold.runs.payloads import Payloads
from stepfold.runs.run import StoredRun
from support import node
from support.api import AUTHORIZED, TOKEN
from support.webhooks import RUN, Hooks, respond

NUMBERS = [0.5, 1e-7, 1e21, 2**70, 0.00001]
ROWS = [{"n": n, "x": NUMBERS[n % 5], "text": "é" * 700} for n in range(1600)]
SPLIT = node("Split", "splitOut", 1, {"fieldToSplitOut": "body"})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hooks(tmp_path_factory.mktemp("replies") / "test.db", token=TOKEN) as server:
        yield server


@pytest.fixture
def pieces_read(monkeypatch):
    """The thread of each read of a piece of the list of rows."""
    threads, read = [], Payloads.read

    def noted(self, digest):
        if (data := read(self, digest)).startswith(b'[{"json":{"n":'):
            threads.append(threading.current_thread())
        return data

    monkeypatch.setattr(Payloads, "read", noted)
    return threads


@pytest.mark.parametrize(
    ("nodes", "parameters", "expected"),
    [
        ([], {"responseData": "allEntries"}, ROWS),
        (
            [respond(respondWith="allIncomingItems", options={"responseKey": "true.rows"})],
            {"mode": "responseNode"},
            {"true": {"rows": ROWS}},
        ),
    ],
    ids=["all entries", "respond"],
)
def test_all_items_are_sent_as_javascript_writes_them(
    server, pieces_read, nodes, parameters, expected
):
    reply = server.post(server.add(SPLIT, *nodes, **parameters), json=ROWS)
    assert reply.text == stringify(expected)
    assert reply.headers["Content-Type"] == "application/json; charset=utf-8"
    assert reply.headers["Content-Length"] == str(len(reply.body))
    assert pieces_read
    assert threading.main_thread() not in pieces_read


def test_a_long_list_is_streamed_item_by_item(server):
    path = server.add(SPLIT, respond(respondWith="allIncomingItems"), mode="streaming")
    rows = [{"n": n} for n in range(2001)]
    lines = map(json.loads, server.post(path, json=rows).text.splitlines())
    assert [json.loads(line["content"]) for line in lines if line["type"] == "item"] == rows


def test_the_first_item_and_a_page_read_only_their_pieces(server, pieces_read):
    reply = server.post(server.add(SPLIT), json=ROWS)
    assert (reply.json, len(pieces_read)) == (ROWS[0], 1)

    def get(path):
        return server.request("GET", f"/api/v1/runs/{reply.headers[RUN]}{path}", None, AUTHORIZED)

    (output,) = get("/node?node=Split").json["outputs"]
    store = server.runtime.store
    run = StoredRun(store, store.run(reply.headers[RUN]).identity).replay()
    edge = len(json.loads(next(iter(run.payloads.lists(output["payload"])))))
    pieces_read.clear()
    page = get(f"/payloads/{output['payload']}/items?offset={edge - 2}&limit=5").json
    assert (page["total"], len(pieces_read)) == (len(ROWS), 2)
    shown = {each["index"]: json.loads(each["json"]["text"]) for each in page["items"]}
    assert shown == {n: ROWS[n] for n in range(edge - 2, edge + 3)}

    [task] = get("").json["data"]["resultData"]["runData"]["Split"]
    assert [item["json"] for item in task["data"]["main"][0]] == ROWS


def test_a_confined_secret_in_a_large_file_is_masked_and_the_length_is_right(server, monkeypatch):
    secret, filler = "a-secret-for-one-host", b"." * (1024 * 1024 - 5)

    async def leak(_, context):
        context.host.secrets.learn({secret: ["a.test"]})
        data = filler + secret.encode() + filler * 2
        return [[Item({}, binary={"data": make_file(context.run.payloads, data, name="a.txt")})]]

    monkeypatch.setattr(NoOp, "run", leak)
    reply = server.post(server.add(node("Leak"), responseData="firstEntryBinary"))
    assert reply.body == filler + MASK.encode() + filler * 2
