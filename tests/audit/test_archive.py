"""A run travels as one file, does nothing where it arrives, and takes no resume token along."""

import json
import re
import tracemalloc
from base64 import b64decode, b64encode
from contextlib import closing
from io import BytesIO
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from stepfold.audit.archive import ExportedRun, export_run
from stepfold.audit.archive_format import Archive, read_archive, written
from stepfold.engine.errors import Refusal
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.runs.pieces import PIECE_BYTES
from stepfold.runs.redaction import MASK, without_tokens
from stepfold.scheduler.upkeep.importing import import_run
from stepfold.store import open_store
from stepfold.store.log_format import digest_of
from stepfold.store.spool import Spool
from support import Finished, VirtualClock, chain, complete, node, run, running, setter, workflow
from support.audit import after, erase, faults, read_out, rehashed, sql
from support.deployed import DAY_MS, work_off
from support.graphs import ITEMS, condition, failing, loop, merge, wait
from support.http import Server, request_node

TO_FILE = node("File", "convertToFile", 1.1, {"operation": "toBinary", "sourceProperty": "bytes"})


@pytest.fixture
def there(tmp_path):
    return tmp_path / "there.db"


def carry(db, finished, there):
    """The file that it went in."""
    file = there.with_name(f"{db.stem}-{finished.id}.json")
    read_out(db, "export", finished.id, "-o", file)
    read_out(there, "import", file)
    return file


def exported(db, finished):
    with closing(open_store(str(db), "read")) as store:
        return b"".join(export_run(store, store.run(finished.id).identity)[0])


def unpacked(data):
    return read_archive(BytesIO(data).read, Spool())


def arrived(data):
    return ExportedRun(unpacked(data))


def packed(version, log, texts=(), files=()):
    return b"".join(written(Archive(version, log, dict(texts), dict(files))))


def test_a_run_reads_the_same_where_it_is_imported_and_can_be_retried_there(db, there):
    ran = run(chain(TO_FILE, failing("Fail")), [{"bytes": "/wD+AQ=="}], db=db)
    file = carry(db, ran, there)
    for words in (["show", "--json"], ["history"], ["verify"]):
        assert read_out(there, *words, ran.id) == read_out(db, *words, ran.id)
    assert file.stat().st_mode & 0o777 == 0o600
    assert "is here already" in read_out(there, "import", file)
    assert "File exists" in read_out(db, "export", ran.id, "-o", file, status=2)

    again = after(there, lambda runtime: runtime.repairs.retry(ran.id, "Ops"))
    assert again.items("File")[0]["binary"]["data"]["data"] == "/wD+AQ=="


def test_an_erased_run_travels_and_a_damaged_one_does_not(db, there):
    erased, damaged = run(chain(node("A")), ITEMS, db=db), run(chain(node("A")), ITEMS, db=db)
    erase(db, erased)
    carry(db, erased, there)
    assert "has been erased" in read_out(there, "verify")
    sql(db, "delete from payloads")
    assert "cannot be exported" in read_out(db, "export", damaged.id, "-o", "-", status=2)


def test_an_imported_run_neither_wakes_nor_calls_until_it_is_released(db, there):
    async def long_overdue():
        async with running(there, VirtualClock(ran.state.wait_ends_at + DAY_MS)) as runtime:
            await work_off(runtime)
            await runtime.repairs.resume(ran.id, now=True)
            await work_off(runtime)
            assert (Finished(runtime.store, ran.id).order, server.requests) == (["Start"], [])
            await runtime.repairs.release(ran.id, "Ops")
            await work_off(runtime)
            return Finished(runtime.store, ran.id).status

    with Server() as server:
        ran = run(chain(wait("Wait", 1, "days"), request_node(server.url)), db=db)
        carry(db, ran, there)
        assert complete(long_overdue()) == "success"
    assert (len(server.requests), faults(there)) == (1, [])


def test_a_file_never_replaces_a_run_that_has_gone_another_way(db, there):
    ran = run(chain(wait("Wait", 1, "days")), db=db)
    carry(db, ran, there)

    async def end_wait(runtime):
        await runtime.repairs.resume(ran.id, now=True)
        return ran.id

    later = there.with_name("later.json")
    later.write_bytes(exported(db, after(db, end_wait)))
    assert "into another database" in read_out(there, "import", later, status=2)
    assert faults(there) == []


def test_an_export_holds_no_resume_token_and_says_what_it_has_masked(db, there):
    forms = {
        "url": "={{ $execution.resumeUrl }}",
        "form": "={{ $execution.resumeFormUrl }}",
        "encoded": "={{ encodeURIComponent($execution.resumeUrl) }}",
        "bare": "={{ $execution.resumeUrl.split('=')[1] }}",
        "bytes": "={{ $execution.resumeUrl.base64Encode() }}",
    }
    hook = node("Hook", "wait", 1.1, {"resume": "webhook"})
    with Server() as server:
        send = request_node(f"={server.url}/?back={{{{ $('Link').item.json.encoded }}}}")
        ran = run(chain(setter("Link", forms), TO_FILE, send, hook), db=db)
    given = ran.json("Link")[0]
    text = carry(db, ran, there).read_text()
    assert given["bare"][:56] not in text
    assert given["bytes"] not in text
    assert given["url"].replace(given["bare"], MASK.decode()) in text
    assert "masked resume tokens" in read_out(there, "verify")

    after(there, lambda runtime: runtime.repairs.fork(ran.id, 4, "Ops"))
    carry(there, ran, further := there.with_name("further.db"))
    assert faults(there) == faults(further) == []


def test_a_token_that_lies_across_two_pieces_of_a_file_is_masked(db, there):
    token = Random(0).randbytes(28).hex().encode() + b"00000001"
    mail = b64encode(b"Go to /webhook-waiting/run?signature=%b." % token)
    filler = b"." * (PIECE_BYTES - 30)
    data = filler + token + filler[60:] + mail + b"."
    ran = run(chain(TO_FILE), [{"bytes": b64encode(data).decode()}], db=db)
    carry(db, ran, there)
    shown = read_out(there, "show", ran.id, "--json")
    assert shown == json.dumps(json.loads(shown), indent=2) + "\n"
    [[item]] = json.loads(shown)["data"]["resultData"]["runData"]["File"][0]["data"]["main"]
    masked_mail = b64encode(b64decode(mail).replace(token, MASK))
    expected = data.replace(token, MASK).replace(mail, masked_mail)
    assert b64decode(item["binary"]["data"]["data"]) == expected


def test_a_large_file_travels_without_being_held_in_memory(db, there, tmp_path):
    (source := tmp_path / "source").write_bytes(Random(0).randbytes(size := 20 * PIECE_BYTES))
    read = node("Read", "readWriteFile", 1, {"fileSelector": str(source)})
    ran = run(chain(read), db=db, permissions=Permissions(files=(tmp_path,)))
    tracemalloc.start()
    try:
        carry(db, ran, there)
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()
    assert faults(there) == []


def test_a_file_that_is_laid_out_anew_is_read_wherever_its_chunks_end(sample):
    file = json.loads(sample)
    laid_out = BytesIO(json.dumps(dict(reversed(file.items())), indent=1).encode())
    archive = read_archive(lambda _: laid_out.read(1), Spool())
    assert b"".join(written(archive)) == sample


@pytest.mark.parametrize("lead", range(3))
def test_a_token_is_masked_at_any_offset_in_base64_and_other_data_is_kept(lead):
    token = Random(lead).randbytes(28).hex().encode() + b"00000001"
    mail = b"x" * lead + b"Approve: http://host/webhook-waiting/run?signature=%b now"
    assert without_tokens(b64encode(mail % token)) == b64encode(mail % MASK)
    innocent = b'["%b", "%064x", "%b"]' % (b"ab" * 32, 7, b64encode(Random(lead).randbytes(300)))
    assert without_tokens(innocent) == innocent


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The file of a run with a loop, a join, a retry and a Wait."""
    db = tmp_path_factory.mktemp("sample") / "test.db"
    flaky = failing("Flaky", retryOnFail=True, maxTries=2, continueOnFail=True)
    nodes = [loop("Loop", 3), condition("If", "is_odd"), merge("Merge"), flaky]
    links = ["Start > Loop", "Loop:1 > If", "If:0 > Merge:0", "If:1 > Merge:1", "Merge > Loop"]
    links += ["Loop:0 > Flaky", "Flaky > Wait"]
    return exported(db, run(workflow([*nodes, wait("Wait", 1, "days")], links), ITEMS, db=db))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged, or not an exported run"),
        (b'{"nodes": []}', "damaged, or not an exported run"),
        (b"[" * 100_000, "damaged, or not an exported run"),
        (b'{"format": "other", "version": 1}', "it is not an exported run"),
        (b'{"format": "stepfold run", "version": 99}', "version 99 of the format"),
    ],
    ids=["empty", "workflow", "deep", "other", "newer"],
)
def test_another_kind_of_file_is_refused_and_makes_no_database(there, data, cause):
    (file := there.with_name("file.json")).write_bytes(data)
    assert cause in read_out(there, "import", file, status=2)
    assert not there.exists()


@given(st.data())
def test_a_file_with_any_byte_changed_or_cut_off_is_refused(sample, data):
    at = data.draw(st.integers(0, len(sample) - 2))
    other = bytes([sample[at] ^ data.draw(st.integers(1, 255))])
    with pytest.raises(Refusal):
        arrived(sample[:at])
    try:
        arrival = arrived(sample[:at] + other + sample[at + 1 :])
    except Refusal:
        return
    assert arrival.identity == arrived(sample).identity  # such as the unused bits of base64


@pytest.fixture(scope="module")
def ended(sample, tmp_path_factory):
    """The same run once it is canceled, since only a finished run can have been erased."""
    db = tmp_path_factory.mktemp("ended") / "test.db"
    arrival = arrived(sample)
    with closing(open_store(str(db), "create")) as store:
        import_run(store, arrival, store.now())

    async def cancel(runtime):
        await runtime.ownership.cancel(arrival.identity.id)
        return arrival.identity.id

    return exported(db, after(db, cancel))


def test_an_erased_run_cannot_claim_more_items_than_could_be_shown(ended):
    contents = unpacked(ended).log
    events = [
        (*place, body.replace('"count":4', '"count":1000000000000'))
        for *place, body, _ in contents.events
    ]
    events = rehashed(contents.id, events)
    with pytest.raises(Refusal, match="counts more than"):
        arrived(packed(1, structs.replace(contents, salt=b"", events=events)))


ODD_VALUES = [None, True, -1, 0, 1, 2, 10**12, 2**63, 1e308, "", "Start", "\x1b[2J", [], {}, [[]]]


def mutated(random, text):
    """The JSON with one value replaced or removed."""
    root = [json.loads(text)]
    places, pending = [], [root]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    holder, key = random.choice(places)
    if holder is not root and random.random() < 0.15:
        del holder[key]
    else:
        alike = [each for each in ODD_VALUES if type(each) is type(holder[key])]
        holder[key] = random.choice(alike if alike and random.random() < 0.7 else ODD_VALUES)
    return json.dumps(root[0], separators=(",", ":"))


def forged(random, archive):
    """With something changed, and every hash and checksum made to fit."""
    log, texts = archive.log, {name: bytes(body).decode() for name, body in archive.texts.items()}
    events = [list(event[:4]) for event in log.events]
    del events[random.choice([len(events), random.randint(1, len(events))]) :]
    if random.random() < 0.3:
        log, texts = structs.replace(log, salt=b""), {}
    field = random.choice(["events", "events", "workflows", "texts" if log.salt else "events"])
    if field == "events":
        event = random.choice([events[-1], random.choice(events)])
        event[3] = mutated(random, event[3])
    else:
        named = texts if field == "texts" else log.workflows
        text = mutated(random, named.pop(old := random.choice(sorted(named))))
        new = digest_of(log.salt if field == "texts" else b"", text.encode())
        named[new] = text
        events = [[*place, body.replace(old, new)] for *place, body in events]
    version = 2 if log.salt else 1  # in which an erased run needs no event that says so
    log = structs.replace(log, events=rehashed(log.id, events))
    return packed(version, log, ((name, text.encode()) for name, text in texts.items()))


@settings(max_examples=100)
@given(seed=st.integers(0))
def test_a_forged_file_is_refused_or_else_can_be_read_by_every_command(
    ended, tmp_path_factory, seed
):
    data = forged(Random(seed), unpacked(ended))
    try:
        arrival = arrived(data)
    except Refusal as refusal:
        assert re.match(
            r".*(does not verify: event \d+|the run list|counts more|been deleted)", str(refusal)
        )
        return
    db = tmp_path_factory.mktemp("forged") / "test.db"
    with closing(open_store(str(db), "create")) as store:
        import_run(store, arrival, 0)
    for words in ("verify", "runs", "show last", "show last --json", "show last --graph"):
        read_out(db, *words.split())
    for words in ("history last", "replay last --trace", "diff last last", "why last Wait"):
        read_out(db, *words.split())
    for name in ("Loop", "Merge", "Flaky"):
        read_out(db, "why", "last", name)
        read_out(db, "why", "last", name, "--item", 0, status=None)
