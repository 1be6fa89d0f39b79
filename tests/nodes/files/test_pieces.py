"""Files are read and written in pieces. Where they are cut must make no difference."""

import base64
import tracemalloc

import pytest

from stepfold.nodes.builtin.files.formats import archive, json_text, text
from stepfold.nodes.builtin.files.formats.csv import Dialect, read_csv, write_csv
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.values import stringify

MEGABYTE = 1 << 20


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_csv_is_read_wherever_it_is_cut(monkeypatch, size):
    monkeypatch.setattr(text, "AT_ONCE", size)
    written = 'a||b\r\n"1\r\n""||"||2\r\n"3\n4" x||5\r6||7||8'
    warnings = []
    rows = read_csv(written, Dialect("||", relaxed_quotes=True, max_bad_rows=1), warnings.append)
    assert rows == [{"a": '1\r\n"||', "b": "2"}, {"a": '"3\n4" x', "b": "5"}]
    assert warnings[0].startswith("Line 6 ")


@pytest.mark.parametrize(
    ("codec", "line"),
    [("utf-8", "Zoë 😀"), ("utf-16", "Zoë 😀"), ("cp1252", "Größe"), ("shift_jis", "日本語です")],
)
def test_an_encoding_is_found_beyond_the_first_piece(monkeypatch, codec, line):
    monkeypatch.setattr(text, "AT_ONCE", 2001)
    whole = "plain\n" * 500 + f"{line}\n" * 1000
    assert text.decode(whole.encode(codec)) == whole


@pytest.mark.parametrize(
    ("codec", "first", "line"),
    [("cp1250", "n°", "Łódź żółć Gdańsk się"), ("cp1251", "и", "Иванов Пётр Сергеевич")],
)
def test_an_encoding_is_not_guessed_from_one_early_letter(monkeypatch, codec, first, line):
    monkeypatch.setattr(text, "AT_ONCE", 2001)
    whole = f"a,{first}\n" + "plain\n" * 500 + f"{line}\n" * 100
    assert text.decode(whole.encode(codec)) == whole


def test_a_bad_byte_in_a_later_piece_names_its_line(monkeypatch):
    monkeypatch.setattr(text, "AT_ONCE", 101)
    with pytest.raises(NodeError, match=r"not UTF-8 text \(line 301\)"):
        text.decode("Zoë\n".encode() * 300 + b"\xff")


def test_base64_is_decoded_wherever_it_is_cut(monkeypatch):
    monkeypatch.setattr(text, "AT_ONCE", 21)
    data = bytes(range(256))
    assert (
        b"".join(text.from_base64(f"data:a/b;base64,{base64.encodebytes(data).decode()}")) == data
    )


@pytest.mark.parametrize("indent", [0, 2])
def test_json_is_written_in_pieces_as_it_is_whole(monkeypatch, indent):
    monkeypatch.setattr(json_text, "_LONG", 3)
    value = {
        "a": {"rows": [1.0, {"b": [1e21, "\n"]}, [], 2.5], "c": None},
        "d": dict.fromkeys("xyz"),
    }
    pieces = list(json_text.json_pieces(value, indent))
    assert len(pieces) > 5
    assert "".join(pieces) == stringify(value, indent)


def peak_while(pieces):
    tracemalloc.start()
    try:
        return sum(map(len, pieces())), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (lambda members: archive.write_zip(members, compressed=False), archive.read_zip),
        (archive.write_tar_gzip, archive.read_tar),
    ],
)
def test_an_archive_is_never_held_whole(monkeypatch, write, read):
    monkeypatch.setattr(archive, "_MAX_IN_MEMORY", MEGABYTE)

    def unpacked():
        member = archive.Member("a", (bytes(MEGABYTE) for _ in range(20)), 20 * MEGABYTE)
        return (piece for each in read(write([member])) for piece in each.pieces)

    size, peak = peak_while(unpacked)
    assert size == 20 * MEGABYTE
    assert peak < size / 2


@pytest.mark.parametrize("write", [lambda rows: write_csv(rows, ","), json_text.json_pieces])
def test_a_table_is_never_held_whole(write):
    rows = [["x" * 10_000]] * 2000
    size, peak = peak_while(lambda: write(rows))
    assert size > 20_000_000 > 4 * peak
