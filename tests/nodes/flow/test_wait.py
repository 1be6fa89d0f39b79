from datetime import datetime

import pytest

from support import Finished, VirtualClock, chain, complete, node, run, running
from support.running import NOON
from support.webhooks import callback_wait

MINUTE, HOUR = 60_000, 3_600_000
LIMITED = {"limitWaitTime": True}


@pytest.mark.parametrize(
    ("wait", "after_ms"),
    [
        (node("Wait", "wait", 1), HOUR),
        (node("Wait", "wait", 1.1, {"amount": "={{ 1 + 1 }}", "unit": "minutes"}), 2 * MINUTE),
        (
            node("Wait", "wait", 1.1, {"resume": "specificTime", "dateTime": "2030-01-01T15:00"}),
            HOUR * 2,
        ),
        (callback_wait(**LIMITED), HOUR),
        (callback_wait(**LIMITED, resumeAmount=2, resumeUnit="days"), 48 * HOUR),
        (
            callback_wait(**LIMITED, limitType="atSpecifiedTime", maxDateAndTime="2030-01-02"),
            HOUR * 11,
        ),
        (callback_wait(), None),
    ],
)
def test_a_long_wait_is_left_to_its_timer_in_the_workflows_zone(wait, after_ms):
    waiting = run(chain(wait, settings={"timezone": "Europe/Berlin"}))
    assert (waiting.status, waiting.state.wait_ends_at) == (
        "waiting",
        after_ms and NOON + after_ms,
    )


@pytest.mark.parametrize(
    "wait",
    [node("Wait", "wait", 1.1), callback_wait(**LIMITED, resumeAmount=5, resumeUnit="seconds")],
)
def test_when_the_time_is_up_the_items_are_passed_on(wait):
    clock, items = VirtualClock(), [{"n": 1}, {"n": 2}]
    assert run(chain(wait), items, clock=clock).json() == items
    assert clock.now() == NOON + 5000


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"amount": -1}, "0 or more"),
        ({"amount": 1e300}, "year 9999"),
        ({"resume": "specificTime", "dateTime": "soon"}, "not a date"),
        ({"resume": "specificTime", "dateTime": "July 4 10:00"}, "not a date"),
        ({"resume": "specificTime", "dateTime": "25.12.31 10:00"}, "not a date"),
        ({"resume": "specificTime", "dateTime": "4 July 2031 10:00 IST"}, "not a date"),
        ({"resume": "specificTime", "dateTime": "04.07.2031"}, "4 July 2031 or 7 April 2031"),
    ],
)
def test_a_time_that_makes_no_sense_fails_the_node(parameters, cause):
    assert cause in run(chain(node("Wait", "wait", 1.1, parameters))).error


def until(time):
    wait = node("Wait", "wait", 1.1, {"resume": "specificTime", "dateTime": time})
    return chain(wait, settings={"timezone": "Europe/Berlin"})


@pytest.mark.parametrize(
    ("time", "utc"),
    [
        ("July 4, 2031 10:00 AM", "2031-07-04T08:00"),
        ("10 pm, Friday 4th July 2031", "2031-07-04T20:00"),
        ("4. März 2031 um 10:00 Uhr", "2031-03-04T09:00"),
        ("Fri Jul  4 10:00:00 2031", "2031-07-04T08:00"),
        ("7/4/2031, 10:00:00\u202fAM", "2031-07-04T08:00"),
        ("07/04/31 10:00", "2031-07-04T08:00"),
        ("25.12.2031 10:00", "2031-12-25T09:00"),
        ("07.07.2031", "2031-07-06T22:00"),
        ("2031/07/04 10:00", "2031-07-04T08:00"),
        ("2031-W27-5T10:00", "2031-07-04T08:00"),
        ("15:00", "2030-01-01T14:00"),
        ("4 July 2031 10:00 CEST", "2031-07-04T08:00"),
        ("July 4, 2031 10:00 EDT", "2031-07-04T14:00"),
        ("Fri, 04 Jul 2031 10:00:00 GMT", "2031-07-04T10:00"),
        ("Fri Jul 04 2031 10:00:00 GMT+0530 (India Standard Time)", "2031-07-04T04:30"),
        ("2031-07-04 10:00 Asia/Tokyo", "2031-07-04T01:00"),
        ("={{ new Date('2031-07-04T10:00Z') }}", "2031-07-04T10:00"),
        ("={{ DateTime.fromISO('2031-07-04T10:00') }}", "2031-07-04T08:00"),
    ],
)
def test_a_time_is_in_the_workflows_zone_unless_it_names_another(time, utc):
    due = datetime.fromisoformat(f"{utc}Z").timestamp() * 1000
    assert run(until(time)).state.wait_ends_at == due


def test_a_wait_that_began_goes_on_though_its_time_is_no_longer_accepted(tmp_path, monkeypatch):
    clock = VirtualClock()
    with monkeypatch.context() as older:
        older.setattr("stepfold.nodes.builtin.flow.deadlines._readings", lambda *_: [NOON + HOUR])
        waiting = run(until("04.07.2031"), db=tmp_path / "db", clock=clock)
    assert waiting.status == "waiting"

    async def wake():
        async with running(tmp_path / "db", clock) as runtime:
            await runtime.repairs.resume(waiting.id, now=True)
            await runtime.settled(waiting.id)
            return Finished(runtime.store, waiting.id)

    assert complete(wake()).status == "success"
