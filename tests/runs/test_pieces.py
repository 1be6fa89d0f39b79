"""Payloads that are stored in pieces read back whole, and hide their secrets as small ones do."""

import errno
import json
import os
from contextlib import closing

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold.engine.errors import Refusal
from stepfold.nodes.sdk import items as item_codec
from stepfold.nodes.sdk import large_json
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.secrets import MASK
from stepfold.runs import item_cache, payloads, pieces, sealed, unsaved
from stepfold.scheduler.vault.key import Key
from stepfold.scheduler.vault.sealing import Sealer
from stepfold.store import open_store
from stepfold.store.rows import Identity

PIECE = 1000
SECRET = "sk-abc/def"


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """A run's payloads, with pieces so small that a few kilobytes go to the temporary file."""
    for module in (pieces, payloads):
        monkeypatch.setattr(module, "PIECE_BYTES", PIECE)
    monkeypatch.setattr(payloads, "MAX_JSON_ROW_BYTES", 2 * PIECE)
    monkeypatch.setattr(unsaved, "MAX_IN_MEMORY_BYTES", 3 * PIECE)
    with closing(open_store(str(tmp_path / "test.db"), "create")) as store:
        sealer = Sealer(Key(tmp_path / "key"))
        yield payloads.Payloads(store, Identity("run", b"salt", "w", "w", "cli", 0), sealer)


def rows(kept):
    return [bytes(body) for body in kept.unsaved.values()]


@pytest.mark.parametrize("size", [0, 1, PIECE, PIECE + 1, 2 * PIECE, 10 * PIECE + 7])
def test_bytes_have_one_digest_however_they_arrive(kept, size):
    data = bytes(n * n % 251 for n in range(size))
    writer = kept.writer()
    for start in range(0, size, 333):
        writer.write(data[start : start + 333])
    digest = writer.finish()
    assert (digest, kept.read(digest), kept.size(digest)) == (kept.write(data), data, size)
    assert max(map(len, rows(kept))) <= PIECE


def test_little_is_in_memory_and_nothing_is_kept_of_what_is_not_finished(kept):
    data = b"".join(b"%09d " % n for n in range(2000))
    kept.writer().write(data)
    assert kept.unsaved == {}
    kept.write(data)
    assert in_memory(kept) <= 3 * PIECE < sum(map(len, rows(kept)))


def in_memory(kept):
    return sum(len(body) for body in kept.unsaved.values() if isinstance(body, bytes))


def test_little_is_in_memory_though_the_run_commits_while_a_file_is_written(kept):
    writer = kept.writer()
    for number in range(20):
        writer.write(b"%010d" % number * 100)
        kept.saved(kept.unsaved.copy())
    writer.finish()
    assert in_memory(kept) <= 5 * PIECE


def test_the_temporary_file_is_given_up_with_payloads_that_are_dropped(kept):
    kept.write(os.urandom(10 * PIECE))
    kept.unsaved.drop(kept.unsaved.copy())
    kept.write(os.urandom(PIECE))
    assert in_memory(kept) == PIECE


def test_with_a_full_disk_a_payload_waits_in_memory_unless_it_is_huge(kept, monkeypatch):
    room, write = 2.5 * PIECE, os.pwrite

    def write_what_fits(file, data, offset):
        if offset >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, data[: int(room - offset)], offset)

    monkeypatch.setattr(os, "pwrite", write_what_fits)
    monkeypatch.setattr(unsaved, "MAX_WITHOUT_DISK_BYTES", 10 * PIECE)
    first, second = os.urandom(10 * PIECE), os.urandom(20 * PIECE)
    digest = kept.write(first)
    with pytest.raises(Refusal, match="no room"):
        kept.write(second)
    room = 100 * PIECE
    assert (kept.read(kept.write(second)), kept.read(digest)) == (second, first)


@pytest.mark.parametrize("spelling", [SECRET, "sk-abc%252Fdef"])
def test_a_secret_is_masked_wherever_a_piece_would_end(kept, spelling):
    kept.secrets.add(SECRET)
    for before in range(PIECE - len(spelling) - 1, PIECE + 2):
        data = b"." * before + spelling.encode() + b"." * (2 * PIECE)
        digest = kept.write(data)
        assert kept.read(digest) == data
        assert kept.shown(digest) == data.replace(spelling.encode(), MASK.encode())


@pytest.mark.parametrize("before", [0, PIECE])
@pytest.mark.parametrize("mark", [pieces.MARK, sealed.MARK])
def test_a_file_that_looks_like_a_stored_form_comes_back_as_it_was(kept, mark, before):
    data = b"." * before + mark + b'{"size":1,"pieces":["x"]}'
    digest = kept.write(data)
    assert kept.read(digest) == kept.shown(digest) == data


def test_a_long_list_reads_as_one_with_its_large_and_secret_items(kept):
    kept.secrets.add(SECRET)
    items = [Item({"n": n, "text": "é" * (5000 if n == 70 else 9)}, n) for n in range(200)]
    items[150].json["key"] = SECRET
    batch = kept.write_items(items)
    read = kept.items(batch)
    assert (list(read), read[-1], read[68:72]) == (items, items[-1], items[68:72])
    assert kept.read(batch.payload) == msgspec.json.encode(items)
    assert json.loads(kept.shown(batch.payload))[150]["json"]["key"] == MASK
    assert not any(SECRET.encode() in row for row in rows(kept))


def test_decoded_lists_are_dropped_beyond_the_budget(kept, monkeypatch):
    monkeypatch.setattr(item_cache, "CACHE_BYTES", 500)
    first, *others = [kept.write_items([Item({"text": str(n) * 200})]) for n in range(5)]
    decoded = kept.items(first)
    assert kept.items(first) is decoded
    for batch in others:
        kept.items(batch)
    assert kept.items(first) is not decoded


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=30),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@settings(max_examples=30)
@given(st.lists(JSON, max_size=4))
def test_json_that_is_decoded_in_slices_is_the_same(values):
    items = [Item(value, position) for position, value in enumerate(values)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_json, "SLICE_BYTES", 8)
        for module in (large_json, item_codec):
            patch.setattr(module, "LARGE_BYTES", 12)
        text = json.dumps(values, indent=1)
        assert json.dumps(large_json.decode_large(text.encode()), indent=1) == text
        assert item_codec.decode_items(msgspec.json.encode(items)) == items
