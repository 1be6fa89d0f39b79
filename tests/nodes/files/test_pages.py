"""Selectors and text, with the results that n8n gives for the same pages."""

import pytest

from stepfold.nodes.builtin.files.pages import apart, extraction, layout
from stepfold.nodes.builtin.files.pages.extraction import Rule, Style, extract
from stepfold.nodes.sdk.errors import NodeError
from support import node, run_node

LIST = '<ul><li class="A">a</li><li id=2nd>b <b>(x)</b></li><li class=a> </li><li></li></ul>'


def found(page, selector, style="joined", **rule):
    return extract(page, [Rule("found", selector, **rule)], Style(style)).get("found")


@pytest.mark.parametrize(
    ("selector", "texts"),
    [
        (".A", ["a"]),
        ("#2nd b", ["(x)"]),
        ("li:contains(b (x)) + li", [" "]),
        ("li:not(:icontains('B')):parent", ["a", " "]),
        ("li:empty", [""]),
        ("li:eq(-3) > b, li:first", ["a", "(x)"]),
        ("li:gt(0):even", ["b (x)", ""]),
        ("li:not(:last)[class!=a]", ["a", "b (x)"]),
        ("", []),
    ],
)
def test_jquerys_selectors(selector, texts):
    assert found(LIST, selector, return_array=True) == texts


def test_a_search_leaves_no_trace_in_the_page():
    rules = [Rule("first", "li:first:contains(a)"), Rule("html", "body", "html")]
    assert extract("<li>a</li>", rules, Style("joined"))["html"] == "<li>a</li>"


def test_a_bad_selector_is_named():
    with pytest.raises(NodeError, match="'p::text' is not a CSS selector"):
        found(LIST, "p::text")


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("x<h1>Straße <a href=/a>b</a></h1><p>c<br>d", "x\n\n\nSTRASSE B [/a]\n\nc\nd"),
        ("<ol start=9><li>a<ul><li>b</ul><li>c</ol>", " 9.  a\n     * b\n 10. c"),
        ("<ol type=i start=4><li>a</ol><ol type=A start=27><li>b", " iv. a\n\n AA. b"),
        ("<blockquote><p>a<p>b</blockquote><pre> c\n  d</pre>", "> a\n> \n> b\n\n c\n  d"),
        ("<a href=mailto:a@b></a> <a href=#top>up</a> <img alt=c src=d>", "a@b up c [d]"),
        ("😀" * 38 + " abc d", "😀" * 38 + " abc\nd"),
        ("a" * 79 + "<wbr>bc", "a" * 79 + "\nbc"),
        ("a<script>b</script><noscript><i>c</i><b>d</b></noscript><b>e</b>", "ac"),
        ("<div>" * 500 + "deep", "deep"),
    ],
)
def test_text_is_laid_out(page, text):
    assert found(page, "body", "laid out", skip_selectors="b") == text


def test_a_page_too_deep_for_the_parser_is_refused_rather_than_misread():
    assert found("<div>" * 507 + "<b>last</b>", "b") == "last"
    with pytest.raises(NodeError, match="more than 510 deep"):
        found("<div>" * 600 + "<b>last</b>", "b")


def test_the_link_of_an_icon_is_its_href():
    page = '<svg><use xlink:href="#star"/></svg>'
    assert found(page, "use", return_value="attribute", attribute="href") == "#star"


def test_inner_html_keeps_brackets_in_attributes():
    html = '<a title="1 < 2">&lt;</a><script>"<a b="&lt;">"</script>'
    assert found(html, "body", return_value="html") == html


@pytest.mark.parametrize(
    ("page", "value"),
    [
        ("<input type=checkbox>", "on"),
        ("<select><option>a<option value=b></select>", "a"),
        ("<select multiple><option selected>a<option>b<option selected>c</select>", "a,c"),
    ],
)
def test_the_value_of_a_form_field(page, value):
    assert found(page, ":input", return_value="value") == value


@pytest.mark.parametrize("return_array", [False, True])
def test_nested_elements_cannot_multiply_a_page_beyond_the_limit(monkeypatch, return_array):
    monkeypatch.setattr(extraction, "MAX_PARSED_BYTES", 1_000_000)
    with pytest.raises(NodeError, match="over the limit of 1 MB"):
        found("<div>" * 200 + "x" * 10_000, "div", return_array=return_array)


def test_nested_quotations_cannot_multiply_a_text_beyond_the_limit(monkeypatch):
    monkeypatch.setattr(layout, "MAX_PARSED_BYTES", 1_000_000)
    with pytest.raises(NodeError, match="over the limit of 1 MB"):
        found("<blockquote>" * 100 + "x<br>" * 1000, "body", "laid out")


def test_a_page_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(extraction.limits, "code_seconds", lambda: -1)
    with pytest.raises(NodeError, match="was stopped"):
        found("<p>" * 100, "p", return_array=True)


def test_a_huge_page_is_parsed_in_another_process(monkeypatch):
    monkeypatch.setattr(apart, "HUGE_PAGE", 10)
    monkeypatch.setattr(extraction, "parse", None)
    rules = {"values": [{"key": "found", "cssSelector": "b"}]}
    pick = node("Pick", "htmlExtract", 1, {"extractionValues": rules})
    assert run_node(pick, {"data": LIST}).json() == [{"found": "(x)"}]
