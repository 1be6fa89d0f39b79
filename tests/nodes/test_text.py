import io
import tarfile
import zipfile

import pytest

from stepfold.nodes.builtin.files.formats import archive
from stepfold.nodes.sdk.json_input import parse_json
from stepfold.nodes.sdk.text import decode_text, decode_value


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "朱镕 黄金"),
        ("Shift_JIS", "cp932", "①髙橋"),
        ("x-sjis", "cp932", "日本語"),
        ("euc-kr", "cp949", "똠방각하"),
        ("latin1", "cp1252", "“5 €”"),
        ("windows-874", "cp874", "สวัสดี"),
        ("IBM850", "cp850", "Größe"),
        ("UTF-32", "utf-32", "Größe"),
        ("unicode_escape", "utf-8", "Größe\\n"),
        ("binary", "utf-8", "Müller"),
        ("latin1", "utf-8-sig", "Müller"),
        ("", "utf-16", "Müller"),
        ("", "cp1252", "name\nMüller Größe\n"),
        ("", "cp1251", "Привет, мир"),
        ("", "cp1252", "name\nJosé"),
        ("", "utf-8", "note,name\n<meta charset=windows-1251>,Zoë"),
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


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_json_is_read_whatever_html_it_quotes(codec):
    text = "<meta charset='gbk'>Müller Größe"
    assert parse_json(f'["{text}"]'.encode(codec)) == [text]


@pytest.mark.parametrize(
    ("system", "codec", "names"),
    [
        (0, "cp437", ["Größe.txt"]),
        (0, "cp437", ["Prüfung.pdf"]),
        (0, "cp850", ["São João.txt", "Ærø.txt"]),
        (0, "cp866", ["Договор поставки.doc", "акт.doc"]),
        (0, "cp932", ["資料/見積もり.xlsx", "表.txt"]),
        (0, "cp949", ["계약서.hwp"]),
        (0, "utf-8", ["Größe.txt"]),
        (3, "utf-8", ["Größe.txt"]),
        (3, "latin-1", ["Größe.txt"]),
    ],
)
def test_a_zip_file_without_the_unicode_flag_keeps_its_names(system, codec, names):
    written = [name.encode(codec) for name in names]
    stand_ins = [letter * len(name) for letter, name in zip("xy", written, strict=False)]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as writing:
        for stand_in in stand_ins:
            member = zipfile.ZipInfo(stand_in)
            member.create_system = system
            writing.writestr(member, "")
    data = packed.getvalue()
    for stand_in, name in zip(stand_ins, written, strict=True):
        data = data.replace(stand_in.encode(), name)
    assert [member.name for member in archive.read_zip([data])] == list(names)


def test_a_tar_file_keeps_its_names():
    data = tarfile.TarInfo("Größe.txt").tobuf(tarfile.GNU_FORMAT, "latin-1")
    assert [member.name for member in archive.read_tar([data])] == ["Größe.txt"]
