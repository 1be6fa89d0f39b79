import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.nodes.ai.retrieval.chunking import Chunker
from stepfold.nodes.ai.retrieval.documents import Document
from stepfold.nodes.ai.retrieval.languages import SEPARATORS
from stepfold.nodes.sdk.errors import NodeError


def chunks(text, *settings, **named):
    return [each.page_content for each in Chunker(*settings, **named).split(Document(text, {}))]


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("one two\n\nthree four five six", (12, 0), ["one two", "three four", "five six"]),
        ("aa bb cc dd ee", (8, 2), ["aa bb cc", "cc dd ee"]),
        ("abcdefg", (3, 1), ["abc", "cde", "efg"]),
        ("a   b \n\n\n\n c", (100, 0), ["a   b \n\n c"]),
        (" \n\n\xa0", (5, 0), []),
        ("😀😀😀", (5, 0), ["😀😀", "😀"]),
        ("x\ndef a():\n\tb\ndef c():", (14, 0, SEPARATORS["python"]), ["x\ndef a():\n\tb", "c():"]),
        ("x\ndef a():\ndef c():", (12, 0, SEPARATORS["python"], True), ["x\ndef a():", "def c():"]),
        ("a,b,cccccc,d", (3, 0, [","], False, True), ["a,b", "cccccc", "d"]),
    ],
)
def test_where_a_text_is_cut(text, settings, expected):
    assert chunks(text, *settings) == expected


def test_a_chunk_knows_its_lines_even_if_its_text_repeats():
    document = Document("\nsame\nsame\n\n\n\nsame\nsame", {"loc": {"pageNumber": 2}})
    assert [each.metadata["loc"] for each in Chunker(10, 0).split(document)] == [
        {"pageNumber": 2, "lines": {"from": 2, "to": 3}},
        {"pageNumber": 2, "lines": {"from": 7, "to": 8}},
    ]


@given(st.text("ab \n😀"), st.integers(3, 20), st.booleans())
def test_chunks_fit_and_lose_nothing_but_white_space(text, size, keeps):
    made = chunks(text, size, 0, keeps_separators=keeps)
    assert all(len(each.encode("utf-16-le")) <= 2 * size for each in made)
    assert "".join("".join(made).split()) == "".join(text.split())


@pytest.mark.parametrize(("size", "overlap"), [(10, 10), (0, 0), (10, -1)])
def test_the_overlap_must_be_less_than_the_size(size, overlap):
    with pytest.raises(NodeError, match="less than the chunk size"):
        Chunker(size, overlap)
