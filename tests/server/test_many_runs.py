"""Searching, grouping and acting on many runs through the API."""

from functools import partial
from urllib.parse import urlencode

import pytest

from stepfold.audit import search
from stepfold.store.rows import Write
from support import chain, node, setter
from support.api import Api
from support.command import wait_until
from support.rows import stored_run
from support.running import complete
from support.webhooks import callback_wait

FAILING = chain(
    node("Charge", "stopAndError", 1, {"errorMessage": "={{ $json.why }}"}),
    id="orders",
    name="Überweisungen (nightly)",
)
WAITING = chain(callback_wait(), setter("After", {"seen": "yes"}), id="waiting")


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path / "test.db", FAILING, WAITING, max_runs=3, worker=True) as server:
        yield server


def fail(api, why, **more):
    return api.ran("orders", input={"why": why, **more.pop("data", {})}, **more)


def parts(api, path, **query):
    """With no time, each reply covers one run or one window."""
    query |= {"timeLimitMs": 0}
    replies = [api("GET", f"{path}?{urlencode(query)}")]
    while replies[-1]["next"]:
        replies.append(api("GET", f"{path}?{urlencode(query | {'before': replies[-1]['next']})}"))
    return replies


def found(api, **query):
    return [run["id"] for part in parts(api, "/search", **query) for run in part["runs"]]


def work_through(api, action, runs, **body):
    done, refused = [], {}
    while runs:
        reply = api("POST", f"/batches/{action}", {"runs": runs, "timeLimitMs": 0, **body})
        assert api.runtime.runs_driven <= 3
        done += [each["id"] for each in reply["done"]]
        refused |= {each["id"]: each["error"] for each in reply["refused"]}
        runs = reply["remaining"]
    return done, refused


def test_errors_that_differ_only_in_ids_and_numbers_are_one_group_that_leads_to_its_runs(api):
    causes = [
        ["Order 17 is over 1,200.50", "Order ORD-2031-x is over -3"],
        ["No cus_NffrFeUfNV for ann@example.com", "No cus_Qa9 for bo@example.org"],
        ["Gone: 3f2b8c1e-aaaa-4bbb-8ccc-123456789abc.", "Gone:  7."],
        ["Order 17 is under 5"],
        ["订单17失败", "订单18失败"],
        ["订单17超时"],
    ]
    expected = [[fail(api, why) for why in each][::-1] for each in causes][::-1]
    groups = api("GET", "/failures")["groups"]
    assert [each["runs"] for each in groups] == [*map(len, expected)]
    assert [found(api, cause=each["cause"]) for each in groups] == expected


def test_one_text_finds_a_run_by_anything_that_is_known_of_it(api):
    wanted = fail(api, "Card\ndeclined", key="INV-7", data={"order": "A-4711"})
    others = [api.ran("waiting") for _ in range(2)]
    for text in [
        f" {wanted} ",
        wanted[:-2].upper(),
        f"Überweisungen (nightly) error {wanted} api 2 steps in 3 ms key INV-7",
        "Überweisungen (nightly) error",
        "key INV-7",
        "überweis",
        "Charge: Card declined",
        "a-4711 ",
    ]:
        assert found(api, text=text) == [wanted], text
    for text in (wanted, wanted[:-2], "INV-7"):
        assert [each["id"] for each in parts(api, "/search", text=text)[0]["named"]] == [wanted]
    assert found(api, workflowPart="überweisungen (N") == found(api, error="Charge: C") == [wanted]
    assert found(api, workflowPart="%") == []
    assert found(api, workflowPart="wait") == others[::-1]
    assert "empty" in api("GET", "/search?text=+", status=422)


def test_a_request_reads_a_bounded_part_of_the_runs_and_the_next_goes_on(api, monkeypatch):
    monkeypatch.setattr(search, "RUNS_PER_WINDOW", 10)
    runs = [stored_run(f"r{n:02}", at=5000 if n in (3, 19) else 1000) for n in range(35)]
    complete(api.runtime.services.writer.write(Write(runs)))
    recent = {"activeSince": "1970-01-01T00:00:04Z"}
    assert [each["runs"] for each in parts(api, "/search/count", **recent)] == [0, 1, 0, 1]
    assert parts(api, "/search", **recent)[0] == {
        "runs": [],
        "named": [],
        "next": "r24",
        "reached": "1970-01-01T00:00:01.000Z",
    }
    assert found(api, **recent) == ["r19", "r03"]


def test_a_batch_retries_what_was_selected_though_it_has_less_room_and_some_are_refused(api):
    runs = [fail(api, "no") for _ in range(20)]
    api("POST", f"/runs/{runs[0]}/retry")
    api("POST", f"/runs/{runs[1]}/fork", {"step": 1})
    api.runs()
    selected = api("POST", "/selections", {"action": "retry"})
    assert (len(selected["runs"]), selected["leftOut"]) == (20, {"already retried": 1, "forked": 1})

    late = fail(api, "no")
    api("POST", f"/runs/{runs[2]}/retry")
    api("POST", f"/runs/{runs[3]}/erase")
    api.runs()
    done, refused = work_through(api, "retry", [*selected["runs"], "gone"])
    assert (len(done), late in done) == (18, False)
    assert refused == {
        runs[2]: "left out: already retried",
        runs[3]: f"the data of run {runs[3]} has been erased",
        "gone": "there is no run 'gone'",
    }
    census = partial(api.runtime.store.census, 0)
    api.meanwhile(wait_until, lambda: census().statuses == {"error": 21 + 3 + 18})


def test_batches_resume_release_cancel_and_erase(api):
    def select(action, **filters):
        return api("POST", "/selections", {"action": action, **filters})

    runs = [api.ran("waiting") for _ in range(8)]
    assert work_through(api, "resume", runs[:5], data={"ok": 1}) == (runs[:5], {})
    api.runs()
    assert found(api, status="success") == runs[:5][::-1]
    assert select("release") == {"runs": [], "leftOut": {"not held": 3}, "next": None}
    assert select("erase", workflow="waiting")["leftOut"] == {"unfinished": 3}
    assert "filter" in api("POST", "/selections", {"action": "erase"}, status=422)

    done, refused = work_through(api, "cancel", runs[4:7])
    assert (done, "already ended" in refused[runs[4]]) == (runs[5:7], True)
    erased = api("POST", "/batches/erase", {"runs": runs[6:]})
    assert erased["done"] == [{"id": runs[6]}]
    assert erased["refused"] == [{"id": runs[7], "error": "left out: unfinished"}]


def test_a_batch_releases_the_runs_of_a_restored_backup(api, tmp_path):
    runs = [api.ran("waiting") for _ in range(5)]
    api.meanwhile(api.runtime.upkeep.back_up, tmp_path / "backup.db")
    with Api(tmp_path / "backup.db", max_runs=3) as restored:
        (held,) = restored("GET", "/overview")["held"]
        assert (held["reason"], held["runs"]) == ("Restored", 5)
        selected = restored("POST", "/selections", {"action": "release", "heldFor": "Restored"})
        assert work_through(restored, "release", selected["runs"]) == (runs[::-1], {})
        assert restored("GET", "/overview")["held"] == []
