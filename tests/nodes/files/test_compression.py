import gzip
import io
import struct
import tarfile
import tracemalloc
import zipfile

import pytest

from stepfold.nodes.builtin.files.formats import archive
from support import node
from support.files import bytes_of, carrying, extract, run_on

UNPACK = node("Unpack", "compression", 1.1)


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writer:
        for name, data in members.items():
            writer.writestr(name, data)
    return packed.getvalue()


def stating(size):
    """A zip whose one member is a megabyte of zeros, and is said to be of that size."""
    data = bytearray(zipped({"zeros": bytes(1 << 20)}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, size)
    return bytes(data)


@pytest.mark.parametrize(
    ("kind", "name"), [("zip", "a.zip"), ("tar", "a.tar"), ("targz", "a.tar.gz"), ("gzip", "")]
)
def test_what_is_packed_is_unpacked(kind, name):
    parameters = {"operation": "compress", "outputFormat": kind, "fileName": name}
    pack = node("Pack", "compression", 1.1, parameters)
    [item] = run_on(carrying("a,b", "é.csv", k=1), pack, UNPACK).items()
    file = item["binary"]["file_0"]
    assert (item["json"], bytes_of(item, "file_0")) == ({"k": 1}, b"a,b")
    assert (file["fileName"], file["mimeType"]) == ("é.csv", "text/csv")


def test_folders_and_a_macs_extras_are_left_out():
    data = zipped({"d/": "", "__MACOSX/._a": "x", "../d/a.txt": "hi"})
    [item] = run_on(carrying(data, "a.zip"), UNPACK).items()
    assert [file["fileName"] for file in item["binary"].values()] == ["a.txt"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.gz"])
def test_a_damaged_archive_is_an_error(name):
    assert "cannot be read" in run_on(carrying("not an archive", name), UNPACK).error


def test_a_gzip_that_expands_hugely_is_refused_in_little_memory(monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 50_000_000)
    item = carrying(gzip.compress(bytes(1_000_000)) * 1000, "a.gz")
    tracemalloc.start()
    try:
        assert "over the limit of 50 MB" in run_on(item, UNPACK).error
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()


def test_a_zip_or_workbook_that_expands_hugely_is_refused():
    item = carrying(stating(2_000_000_000), "a.zip")
    assert "over the limit of 500 MB" in run_on(item, UNPACK).error
    assert "over the limit of 250 MB" in run_on(item, extract("xlsx")).error


def test_a_zip_cannot_expand_past_the_size_that_it_states():
    for tested in (UNPACK, extract("xlsx")):
        assert "Bad CRC" in run_on(carrying(stating(10), "a.zip"), tested).error


def test_a_tar_that_states_a_huge_member_is_refused():
    member = tarfile.TarInfo("huge")
    member.size = 10**10
    assert "over the limit" in run_on(carrying(member.tobuf(), "a.tar"), UNPACK).error


def test_too_many_files_are_refused():
    data = zipped(dict.fromkeys(map(str, range(10_001)), ""))
    assert "more than 10,000 files" in run_on(carrying(data, "a.zip"), UNPACK).error
