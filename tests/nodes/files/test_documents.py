"""Files that are read or written whole: text, JSON, base64, PDF and calendars."""

import base64

import pytest

from support import chain, node, run
from support.files import bytes_of, carrying, convert, extract, pdf, run_on

FRENCH = "Le café est très chaud, déjà prêt à être servi à la fenêtre."
FROM_FIELD = {"sourceProperty": "a.b"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_without_being_told_its_encoding(encoding):
    assert run_on(carrying(FRENCH.encode(encoding)), extract("text")).json() == [{"data": FRENCH}]


def test_text_is_written_in_the_chosen_encoding():
    to_text = convert("toText", FROM_FIELD, encoding="ucs2", addBOM=True)
    [item] = run(chain(to_text), {"a": {"b": "é"}}).items()
    assert (bytes_of(item), item["binary"]["data"]["fileName"]) == (b"\xff\xfe\xe9\0", "file.txt")


@pytest.mark.parametrize(
    ("keep", "fields", "has_file"), [("json", 2, False), ("binary", 1, True), ("both", 2, True)]
)
def test_keep_source(keep, fields, has_file):
    [item] = run_on(carrying("[1.0]", k=1), extract("fromJson", keepSource=keep)).items()
    assert item["json"]["data"] == [1]
    assert (len(item["json"]), bool(item.get("binary"))) == (fields, has_file)


@pytest.mark.parametrize(
    ("text", "cause"), [("{a: 1}", "not JSON"), ("[" * 500 + "]" * 500, "nested")]
)
def test_bad_json_is_an_error(text, cause):
    assert cause in run_on(carrying(text), extract("fromJson")).error


def test_an_expression_may_give_the_file_of_an_earlier_node():
    earlier = {"operation": "text", "binaryPropertyName": "={{ $('Start').item.binary.data }}"}
    nodes = extract("binaryToPropery"), node("Again", "extractFromFile", 1.1, earlier)
    finished = run_on(carrying("hi"), *nodes)
    assert (finished.json("Extract"), finished.json()) == ([{"data": "aGk="}], [{"data": "hi"}])


@pytest.mark.parametrize(
    ("data", "options", "name", "mime_type"),
    [
        (b"%PDF-1.4 ", {}, "file.pdf", "application/pdf"),
        (b"<?xml version='1.0'?><a/>", {}, "file.xml", "application/xml"),
        (b"hi", {}, "file", "text/plain"),
        (b"hi", {"fileName": "out/a.MKV"}, "a.MKV", "video/x-matroska"),
        (b"hi", {"mimeType": "image/jpeg"}, "file.jpg", "image/jpeg"),
    ],
)
def test_a_new_file_gets_its_type_from_its_name_or_bytes(data, options, name, mime_type):
    url = f"data:;base64,{base64.b64encode(data).decode()}"
    [item] = run(chain(convert("toBinary", FROM_FIELD, **options)), {"a": {"b": url}}).items()
    file = item["binary"]["data"]
    assert (bytes_of(item), file["fileName"], file["mimeType"]) == (data, name, mime_type)


def test_json_of_all_items_or_of_each():
    items = [{"a": 1}, {"a": 2}]
    [whole] = run(chain(convert("toJson")), items).items()
    first, _ = run(chain(convert("toJson", {"mode": "each"}, format=True)), items).items()
    assert (bytes_of(whole), bytes_of(first)) == (b'[{"a":1},{"a":2}]', b'{\n  "a": 1\n}')


def test_move_binary_data_there_and_back():
    there = node("There", "moveBinaryData", 1.1, {"mode": "jsonToBinary"})
    finished = run(chain(there, node("Back", "moveBinaryData")), {"a": ["é"]})
    assert (finished.json("There"), finished.json()) == ([{}], [{"a": ["é"]}])


def test_move_binary_data_drops_an_item_with_no_file():
    items = [{"json": {}}, carrying("[1]")]
    assert run_on(items, node("Move", "moveBinaryData")).json() == [[1]]


def test_the_text_of_a_pdf():
    [item] = run_on(pdf(), node("Read", "readPDF")).items()
    json = item["json"]
    assert (json["text"], json["numpages"], json["info"]["Title"]) == (
        "One\nmore\n\nTwo",
        2,
        "Отчёт",
    )
    assert bytes_of(item) == bytes_of(pdf())


def test_a_pdf_with_a_password():
    item = pdf("open")
    options = {"password": "open", "joinPages": False, "maxPages": 1}
    assert run_on(item, extract("pdf", **options)).json()[0]["text"] == ["One\nmore"]
    assert "needs a password" in run_on(item, extract("pdf")).error
    assert "password is wrong" in run_on(item, extract("pdf", password="shut")).error


def test_a_file_that_is_no_pdf():
    assert "cannot be read as a PDF" in run_on(carrying("<html>"), extract("pdf")).error


def calendar(start, end="", all_day=False, **details):
    event = {"title": "Tea, hot", "start": start, "end": end, "allDay": all_day}
    return node(
        "Event", "convertToFile", 1.1, event | {"operation": "iCal", "additionalFields": details}
    )


def test_an_event_is_read_back_as_it_was_written():
    people = {"attendeeValues": [{"name": "Bo", "email": "bo@example.com"}]}
    event = calendar(
        "2030-01-31T09:00:00",
        "2030-01-31T10:00:00+02:00",
        useWorkflowTimezone=True,
        attendeesUi=people,
        recurrenceRule="FREQ=DAILY;UNTIL=20300301",
    )
    finished = run(chain(event, extract("fromIcs"), settings={"timezone": "Asia/Kolkata"}))
    [read] = finished.json()[0]["data"]["events"]
    assert read["start"]["date"] == "2030-01-31T03:30:00.000Z"
    assert read["end"]["date"] == "2030-01-31T08:00:00.000Z"
    assert read["recurrenceRule"]["until"]["date"] == "2030-03-01T00:00:00.000Z"
    assert read["attendees"][0]["email"] == "bo@example.com"


def test_an_all_day_event_ends_on_the_next_day():
    [item] = run(chain(calendar("2030-01-31", all_day=True))).items()
    lines = bytes_of(item).decode().splitlines()
    assert {"DTSTART;VALUE=DATE:20300131", "DTEND;VALUE=DATE:20300201"} <= set(lines)


@pytest.mark.parametrize(
    ("encoding", "text"), [("latin1", "\x80"), ("windows1252", "€"), ("cp850", "Ç")]
)
def test_a_whole_text_is_read_in_exactly_the_chosen_encoding(encoding, text):
    read = run_on(carrying(b"\x80"), extract("text", encoding=encoding))
    assert read.json() == [{"data": text}]
