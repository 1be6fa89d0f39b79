"""The loader and the embeddings, as a store that inserts uses them."""

import io
import zipfile

import pytest

from support import run
from support.files import carrying, pdf
from support.http import Answer, with_credentials
from support.models import KEY, ai_node, attach
from support.retrieval import FACTS, embeddings, filling, loader, require_extra, simple

require_extra()

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def load(db, items, splitter=None, **parameters):
    document = filling(simple("insert"), document=loader(**parameters), pinData={"Start": items})
    return run(attach(document, "Load", splitter=splitter or []), db=db)


def contents(finished):
    return [each["pageContent"] for each in finished.json()]


def docx(*paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        xml = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", xml)
    return written.getvalue()


def test_each_text_of_an_item_is_one_document(db):
    finished = load(db, [{"json": {"a": "one", "n": 1, "deep": {"list": ["two\nlines", ""]}}}])
    origin = {"source": "blob", "blobType": "application/json"}
    assert [(each["pageContent"], each["metadata"]) for each in finished.json()] == [
        ("one", origin | {"line": 1, "loc": {"lines": {"from": 1, "to": 1}}}),
        ("two\nlines", origin | {"line": 2, "loc": {"lines": {"from": 1, "to": 2}}}),
    ]


def test_pointers_choose_the_texts_at_any_depth(db):
    rows = {"rows": [{"text": "a", "id": "x"}, {"text": "b", "m/n": "c"}]}
    finished = load(db, [{"json": rows}], options={"pointers": "/text, /m~1n"})
    assert contents(finished) == ["a", "b", "c"]


def test_an_attached_splitter_cuts_the_documents(db):
    sizes = {"chunkSize": 8, "chunkOverlap": 2}
    splitter = ai_node("Split", "textSplitterRecursiveCharacterTextSplitter", 1, sizes)
    finished = load(db, [{"json": {"a": "aa bb cc dd ee"}}], splitter, textSplittingMode="custom")
    assert contents(finished) == ["aa bb cc", "cc dd ee"]


@pytest.mark.parametrize(
    ("item", "options", "expected"),
    [
        (carrying("Grüße".encode("utf-16"), "a.md", "text/markdown"), {}, ["Grüße"]),
        (carrying('{"a": ["b"]}', "a.json", "application/json"), {}, ["b"]),
        (carrying("a;b\n1; 2\n", "a.csv", "text/csv"), {"separator": ";"}, ["a: 1\nb: 2"]),
        (carrying("a,b\n1,2\n3,4", "a.csv", "text/csv"), {"column": "b"}, ["2", "4"]),
        (carrying(docx("One", "Two"), "a.docx", DOCX), {}, ["One\n\nTwo"]),
        (pdf(), {}, ["One\nmore\n\nTwo"]),
        (pdf(), {"splitPages": True}, ["One\nmore", "Two"]),
    ],
)
def test_each_items_file_is_read_once(db, item, options, expected):
    assert contents(load(db, [item, item], dataType="binary", options=options)) == expected * 2


@pytest.mark.parametrize(
    ("item", "parameters", "cause"),
    [
        (carrying("x", "a.png", "image/png"), {}, "image/png cannot be loaded"),
        (carrying("x"), {"loader": "pdfLoader"}, "text/plain cannot be loaded"),
        (carrying("{", "a.json", "application/json"), {}, "cannot be read"),
        (carrying("x", "a.docx", DOCX), {}, "cannot be read"),
        (carrying("a\n1", "a.csv", "text/csv"), {"options": {"column": "b"}}, "no column 'b'"),
        ({"json": {}}, {}, "no file"),
    ],
)
def test_what_cannot_be_loaded_is_named(db, server, item, parameters, cause):
    assert cause in load(db, [item], dataType="binary", **parameters).error
    assert not server.requests


def test_texts_are_embedded_in_batches_without_line_breaks(db, server):
    items = [{"text": "a\nb"}, {"text": "c"}, {"text": "d"}]
    run(filling(simple("insert"), embedding=embeddings(batchSize=2, dimensions=32)), items, db=db)
    assert [each.json["input"] for each in server.requests] == [["a b", "c"], ["d"]]
    assert server.requests[0].json["dimensions"] == 32


@pytest.mark.parametrize(
    ("kind", "credential", "path", "model"),
    [
        ("embeddingsOpenAi", "openAiApi", "/v1/embeddings", "text-embedding-ada-002"),
        ("embeddingsOllama", "ollamaApi", "/v1/embeddings", "llama3.2"),
        (
            "embeddingsGoogleGemini",
            "googlePalmApi",
            "/v1beta/openai/embeddings",
            "gemini-embedding-001",
        ),
    ],
)
def test_each_vendor_is_asked_at_its_own_address(db, server, kind, credential, path, model):
    with_credentials(db, server.credential(credential))
    model_node = ai_node("Embed", kind, credential=credential)
    assert len(run(filling(simple("insert"), embedding=model_node), FACTS, db=db).json()) == 3
    (request,) = server.requests
    assert (request.path, request.json["model"]) == (path, model)
    assert request.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"data": [{"embedding": [1, 2]}]}, "1 vectors for 3 texts"),
        ({"data": [{"embedding": [1]}, {"embedding": [1, 2]}, {"embedding": [1]}]}, "lengths"),
        ({"data": "none"}, "not of the expected form"),
        (Answer({"error": {"message": "No such model"}}, 404), "answered 404"),
    ],
)
def test_a_bad_reply_of_the_model_is_an_error(db, server, reply, cause):
    server.script = lambda _: reply
    assert cause in run(filling(simple("insert")), FACTS, db=db).error
