"""When Schedule Trigger, Cron and Interval tick."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.program import Program
from stepfold.scheduler.triggers.cursors import Cursor
from support import VirtualClock, chain, node, run
from support.deployed import ms, schedule
from support.running import complete


def program_of(trigger):
    return Program(read_workflow(chain(start=trigger), "test").workflow)


def cursor_of(trigger, now, zone):
    behaviour = program_of(trigger).behaviour(trigger["name"])
    return Cursor("test", "node").set_to(complete(behaviour.timetable(None)), zone, now)


def ticks(trigger, after, count, zone="UTC", shape="%m-%d %H:%M:%S"):
    found = islice(cursor_of(trigger, ms(after, zone), zone).ticks(), count)
    return [f"{datetime.fromtimestamp(each / 1000, ZoneInfo(zone)):{shape}}" for each in found]


def by_cron(expression):
    return schedule({"field": "cronExpression", "expression": expression})


def every(size, unit, **details):
    return schedule({"field": unit, f"{unit}Interval": size, **details})


def old_cron(**time):
    return node("Cron", "cron", 1, {"triggerTimes": {"item": [time]}})


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        (schedule({}), "12-31 00:00:00, 01-01 00:00:00"),
        (node("Bare", "scheduleTrigger"), "12-31 00:00:00, 01-01 00:00:00"),
        (every(45, "seconds"), "12-30 10:07:45, 12-30 10:08:00, 12-30 10:08:45"),
        (every(90, "seconds"), "12-30 10:09:00, 12-30 10:10:30"),
        (every(15, "minutes"), "12-30 10:15:00, 12-30 10:30:00"),
        (every(50, "minutes"), "12-30 10:08:00, 12-30 10:58:00, 12-30 11:48:00"),
        (every(6, "hours", triggerAtMinute=5), "12-30 12:05:00, 12-30 18:05:00, 12-31 00:05:00"),
        (every(18, "hours"), "12-30 11:00:00, 12-31 05:00:00, 12-31 23:00:00"),
        (every(3, "days", triggerAtHour=9), "12-31 09:00:00, 01-03 09:00:00, 01-06 09:00:00"),
        (every(1, "weeks"), "01-05 00:00:00, 01-12 00:00:00"),
        (every(1, "weeks", triggerAtDay=[]), "12-31 00:00:00, 01-01 00:00:00"),
        (
            every(2, "weeks", triggerAtDay=[1, 5]),
            "01-03 00:00:00, 01-13 00:00:00, 01-17 00:00:00, 01-27 00:00:00",
        ),
        (every(3, "months", triggerAtDayOfMonth=2), "01-02 00:00:00, 04-02 00:00:00"),
        (every(5, "months"), "01-01 00:00:00, 06-01 00:00:00, 11-01 00:00:00, 04-01 00:00:00"),
        (by_cron("30 9 * * 0"), "01-05 09:30:00"),
        (by_cron("10,20 0 9 * * mon-fri"), "12-31 09:00:10, 12-31 09:00:20, 01-01 09:00:10"),
        (by_cron("0 0 2 * 5"), "01-02 00:00:00, 01-03 00:00:00, 01-10 00:00:00"),
        (by_cron("0 0 */10 * 5"), "12-31 00:00:00, 01-01 00:00:00, 01-03 00:00:00"),
        (by_cron("0 0 1-31 * 5"), "01-03 00:00:00, 01-10 00:00:00"),
        (by_cron("@monthly"), "01-01 00:00:00, 02-01 00:00:00"),
        (
            schedule({"field": "hours"}, {"field": "minutes", "minutesInterval": 30}),
            "12-30 10:30:00, 12-30 11:00:00, 12-30 11:30:00",
        ),
        (old_cron(), "12-30 14:00:00, 12-31 14:00:00"),
        (old_cron(mode="everyMinute"), "12-30 10:08:00, 12-30 10:09:00"),
        (old_cron(mode="everyHour", minute=5), "12-30 11:05:00"),
        (old_cron(mode="everyWeek", weekday="0", hour=1), "01-05 01:00:00"),
        (
            old_cron(mode="everyMonth", dayOfMonth=31),
            "12-31 14:00:00, 01-31 14:00:00, 03-31 14:00:00",
        ),
        (old_cron(mode="everyX"), "12-30 12:00:00, 12-30 14:00:00"),
        (old_cron(mode="everyX", unit="minutes", value=20), "12-30 10:20:00"),
        (old_cron(mode="custom", cronExpression=" */20 * * * * * "), "12-30 10:07:40"),
        (node("I", "interval", 1, {"interval": 1.5, "unit": "hours"}), "12-30 11:37:30"),
    ],
)
def test_rules(trigger, expected):
    expected = expected.split(", ")
    assert ticks(trigger, "2024-12-30 10:07:30", len(expected)) == expected  # a Monday


SPRING, AUTUMN = "2025-03-30 00:45", "2025-10-26 00:45"


@pytest.mark.parametrize(
    ("trigger", "after", "expected"),
    [
        (every(1, "days", triggerAtHour=2), SPRING, "30 03:00 CEST, 31 02:00 CEST"),
        (every(1, "days", triggerAtHour=2), AUTUMN, "26 02:00 CEST, 27 02:00 CET"),
        (by_cron("15 30 2 * * *"), SPRING, "30 03:00 CEST, 31 02:30 CEST"),
        (by_cron("15 30 2 * * *"), AUTUMN, "26 02:30 CEST, 27 02:30 CET"),
        (by_cron("0 2,3 * * *"), SPRING, "30 03:00 CEST, 31 02:00 CEST"),
        (every(1, "hours"), SPRING, "30 01:00 CET, 30 03:00 CEST, 30 04:00 CEST"),
        (every(1, "hours"), AUTUMN, "26 01:00 CEST, 26 02:00 CEST, 26 02:00 CET, 26 03:00 CET"),
        (by_cron("0 * * * *"), AUTUMN, "26 01:00 CEST, 26 02:00 CEST, 26 02:00 CET, 26 03:00 CET"),
        (every(2, "hours"), AUTUMN, "26 02:00 CEST, 26 04:00 CET"),
    ],
)
def test_when_the_clocks_change(trigger, after, expected):
    expected = expected.split(", ")
    assert ticks(trigger, after, len(expected), "Europe/Berlin", "%d %H:%M %Z") == expected


@given(
    st.sampled_from(
        ["*/20 * * * *", "5,35 30 2 * * *", "0 0 * * *", "0 */2 * * *", "15 0-3 * * *"]
    ),
    st.sampled_from(
        [
            ("Europe/Berlin", SPRING),
            ("Europe/Berlin", AUTUMN),
            ("America/Santiago", "2025-09-06 22:00"),
            ("America/Santiago", "2025-04-05 22:00"),
            ("Australia/Lord_Howe", "2025-04-06 00:00"),
            ("Australia/Lord_Howe", "2025-10-05 00:00"),
        ]
    ),
    st.integers(0, 4 * 60),
)
def test_ticks_are_the_same_from_whatever_moment_they_are_counted(expression, change, minutes):
    zone, night = change
    cursor = cursor_of(by_cron(expression), ms(night, zone), zone)
    whole, moment = list(islice(cursor.ticks(), 16)), ms(night, zone) + minutes * 60_000
    later = [each for each in whole if each > moment]
    assert whole == sorted(set(whole))
    assert list(islice(cursor.past(moment).ticks(), len(later))) == later


@pytest.mark.parametrize(
    ("trigger", "cause"),
    [
        (by_cron("0 9"), "wrong number of fields"),
        (by_cron("0 25 * * *"), "bad hour"),
        (by_cron("0 0 30 2 *"), "bad day-of-month"),
        (every(0, "minutes"), "at least 1"),
        (every(10**9, "days"), "at most"),
        (every(10**12, "hours"), "ten years"),
        (every("often", "minutes"), "must be a number"),
        (schedule({"field": "years"}), "'years' is not supported"),
        (node("I", "interval", 1, {"interval": 0}), "one second"),
    ],
)
def test_a_rule_that_cannot_tick_is_a_problem(trigger, cause):
    program = program_of(trigger)
    [problem] = program.problems(program.triggers(), listening=True)
    assert cause in problem


def test_started_by_hand_schedule_trigger_gives_the_item_of_now():
    document = chain(start=schedule({}), settings={"timezone": "Asia/Kolkata"})
    assert run(document, clock=VirtualClock(ms("2030-01-22 06:35:09.007"))).json() == [
        {
            "timestamp": "2030-01-22T12:05:09.007+05:30",
            "Readable date": "January 22nd 2030, 12:05:09 pm",
            "Readable time": "12:05:09 pm",
            "Day of week": "Tuesday",
            "Year": "2030",
            "Month": "January",
            "Day of month": "22",
            "Hour": "12",
            "Minute": "05",
            "Second": "09",
            "Timezone": "Asia/Kolkata (UTC+05:30)",
        }
    ]
    assert run(document, [{"mine": 1}]).json() == [{"mine": 1}]
