"""HTML, XML and Markdown."""

import pytest

from stepfold.nodes.builtin.files import batches
from support import node, run_node
from support.files import carrying, run_on

PAGE = '<h1> Zo&euml; <em>B</em> </h1><a href="/a">A</a><a>B</a><input value="v">'


def picking(kind, version, rule, **parameters):
    rules = {"values": [{"key": "found", **rule}]}
    parameters |= {"operation": "extractHtmlContent", "extractionValues": rules}
    return node("Pick", kind, version, parameters)


@pytest.mark.parametrize(
    ("kind", "version", "rule", "found"),
    [
        ("htmlExtract", 1, {"cssSelector": "h1"}, "Zoë B"),
        ("html", 1, {"cssSelector": "h1"}, " Zoë B "),
        ("html", 1.2, {"cssSelector": "body", "skipSelectors": "h1"}, "A [/a]B"),
        ("html", 1.2, {"cssSelector": "h1", "returnValue": "html"}, " Zoë <em>B</em> "),
        ("html", 1.2, {"cssSelector": "input", "returnValue": "value"}, "v"),
        (
            "html",
            1.2,
            {"cssSelector": "a", "returnValue": "attribute", "attribute": "href", "returnArray": 1},
            ["/a", None],
        ),
    ],
)
def test_content_is_picked_by_selector(kind, version, rule, found):
    assert run_node(picking(kind, version, rule), {"data": PAGE}).json() == [{"found": found}]


def test_content_is_picked_from_a_file():
    pick = picking("html", 1.2, {"cssSelector": "em"}, sourceData="binary")
    assert run_on(carrying(PAGE), pick).json() == [{"found": "B"}]


def test_a_value_in_a_template_is_not_evaluated_again():
    template = node("Fill", "html", 1.2, {"html": "<p>{{ $json.a }} {{ $json.n }}</p>"})
    finished = run_node(template, {"a": "<b>{{ 1 + 1 }}</b> $&", "n": 2})
    assert finished.json() == [{"html": "<p><b>{{ 1 + 1 }}</b> $& 2</p>"}]


def test_braces_that_a_template_never_closes_are_text():
    template = node("Fill", "html", 1.2, {"html": "{{ $json.n }} }} {{ $json.n"})
    assert run_node(template, {"n": 2}).json() == [{"html": "2 }} {{ $json.n"}]


@pytest.mark.parametrize(
    ("text", "cell"),
    [("<script>", "&lt;script&gt;"), ("a&copy", "a&amp;copy"), ("Q&A: 1 < 2", "Q&A: 1 < 2")],
)
def test_names_and_values_in_a_table_stay_text(text, cell):
    table = node("Table", "html", 1.2, {"operation": "convertToHtmlTable"})
    html = run_node(table, {text: text}).json()[0]["table"]
    assert f">{cell}</th>" in html
    assert f">{cell}</td>" in html


def xml(mode="xmlToJson", settings=None, **options):
    return node("XML", "xml", 1, {"mode": mode, "options": options}, **settings or {})


@pytest.mark.parametrize(
    ("options", "json"),
    [
        ({}, {"r": {"n": "007", "i": ["é", "<"]}}),
        ({"mergeAttrs": False, "explicitRoot": False}, {"$": {"n": "007"}, "i": ["é", "<"]}),
    ],
)
def test_xml_to_json(options, json):
    text = '<r n="007"><i>&#233;</i><i><![CDATA[<]]></i></r>'
    assert run_node(xml(**options), {"data": text}).json() == [json]


def test_text_written_to_xml_stays_text():
    finished = run_node(xml("jsonToxml", headless=True), {"a": "</a><b>&"})
    assert finished.json() == [{"data": "<a>&lt;/a&gt;&lt;b&gt;&amp;</a>"}]


def test_json_to_xml():
    order = {"$": {"id": 'a"\n'}, "line": [{"_": "x", "$": {"n": 1}}, None, 2.5], "note": "]]><"}
    assert run_node(xml("jsonToxml", cdata=True), {"order": order}).json()[0]["data"] == (
        '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
        '<order id="a&quot;&#xA;">\n  <line n="1">x</line>\n  <line/>\n  <line>2.5</line>\n'
        "  <note><![CDATA[]]]]><![CDATA[><]]></note>\n</order>"
    )


@pytest.mark.parametrize(
    ("json", "error"), [({"a b": 1}, "'a b' cannot be the name"), ({"a": "\x01"}, "U+0001")]
)
def test_what_xml_cannot_hold_is_refused(json, error):
    assert error in run_node(xml("jsonToxml"), json).error


def test_many_texts_share_calls_and_each_keeps_its_own_outcome(monkeypatch):
    monkeypatch.setattr(batches, "MAX_TEXTS", 3)
    monkeypatch.setattr(batches, "call_trusted", None)
    items = [{"data": text} for text in ("<a>0</a>", "<a", "<a>2</a>", "<a>3</a>", "<a>4</a>")]
    finished = run_node(xml(settings={"onError": "continueRegularOutput"}), items)
    assert [each.get("a") for each in finished.json()] == ["0", None, "2", "3", "4"]


def test_malformed_xml_leaves_by_the_error_output():
    tested = xml(settings={"onError": "continueErrorOutput"})
    finished = run_node(tested, [{"data": "<a>1</a>"}, {"data": "<a><b></a>"}])
    assert finished.json() == [{"a": "1"}]
    [failed] = finished.json(output=1)
    assert failed["data"] == "<a><b></a>"
    assert "cannot be read" in failed["error"]


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    for declared in (f'<!ENTITY e0 "ha">{laughs}', f'<!ENTITY e12 SYSTEM "{secret.as_uri()}">'):
        finished = run_node(xml(), {"data": f"<!DOCTYPE a [{declared}]><a>&e12;</a>"})
        assert "Invalid character entity" in finished.error


def test_deep_xml_is_refused():
    assert "nested more than 200" in run_node(xml(), {"data": "<a>" * 100_000}).error


def markdown(mode, **options):
    source = {"markdown": "={{ $json.text }}", "html": "={{ $json.text }}"}
    return node("Markdown", "markdown", 1, {"mode": mode, "options": options, **source})


def test_markdown_to_html():
    tested = markdown("markdownToHtml", strikethrough=True)
    finished = run_node(tested, [{"text": "# A ~~b~~"}, {"text": None}, {}])
    assert finished.json() == [
        {"text": "# A ~~b~~", "data": '<h1 id="ab">A <del>b</del></h1>'},
        {"text": None, "data": None},
        {},
    ]


def test_html_to_markdown():
    tested = markdown("htmlToMarkdown", bulletMarker="-")
    finished = run_node(tested, {"text": "<h1>T</h1><ul><li><b>a</b></li></ul>"})
    assert finished.json()[0]["data"] == "# T\n\n- **a**"
    assert "must be text" in run_node(tested, {}).error
