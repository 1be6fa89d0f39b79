import pytest

from support import VirtualClock, chain, node, run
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
    assert (waiting.status, waiting.state.suspended.until) == (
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
    ],
)
def test_a_time_that_makes_no_sense_fails_the_node(parameters, cause):
    assert cause in run(chain(node("Wait", "wait", 1.1, parameters))).error
