import pytest

from stepfold.nodes.text import decode_text, decode_value


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "朱镕 黄金"),
        ("Shift_JIS", "cp932", "①髙橋"),
        ("x-sjis", "cp932", "日本語"),
        ("euc-kr", "cp949", "똠방각하"),
        ("latin1", "cp1252", "“5 €”"),
        ("windows-874", "cp874", "สวัสดี"),
        ("binary", "utf-8", "Müller"),
        ("latin1", "utf-8-sig", "Müller"),
        ("", "utf-16", "Müller"),
        ("", "cp1252", "name\nMüller Größe\n"),
        ("", "cp1251", "Привет, мир"),
        ("", "gbk", '<meta charset="gbk">金'),
        ("", "iso8859-2", '<?xml version="1.0" encoding="ISO-8859-2"?><a>ś</a>'),
    ],
)
def test_a_document_is_read_as_a_browser_reads_it(label, codec, text):
    assert decode_text(text.encode(codec), label) == text


@pytest.mark.parametrize(
    ("codec", "text"),
    [("cp1252", "José"), ("utf-8", '<meta charset="iso-8859-1">Müller'), ("utf-8", "")],
)
def test_a_value_is_whole_and_declares_nothing(codec, text):
    assert decode_value(text.encode(codec)) == text
