import pytest

from support import chain, node, run

DATE = "={{ $json.date }}"
FULL = {"format": "custom", "customFormat": "yyyy-MM-dd HH:mm ZZ"}


def converted(version, parameters, date, **settings):
    tested = node("Date", "dateTime", version, parameters, **settings)
    return run(chain(tested, settings={"timezone": "America/New_York"}), [{"date": date}])


def test_an_offset_keeps_its_half_hour():
    parameters = {"operation": "formatDate", "date": DATE, **FULL}
    assert converted(2, parameters, "2024-03-09T10:00:00+05:30").json() == [
        {"formattedDate": "2024-03-09 10:00 +05:30"}
    ]


@pytest.mark.parametrize(
    ("operation", "parameters", "expected"),
    [
        ("getCurrentDate", {"includeTime": False}, "2030-01-01T00:00:00.000-05:00"),
        ("formatDate", FULL, "2024-03-09 15:00 +00:00"),
        ("formatDate", FULL | {"options": {"timezone": True}}, "2024-03-09 10:00 -05:00"),
        ("formatDate", {"date": 1709996400, "format": "x"}, "1709996400000"),
        ("formatDate", {"date": "9.3.24", "options": {"fromFormat": "d.M.yy"}}, "03/09/2024"),
        ("addToDate", {"duration": 1}, "2024-03-10T10:00:00.000-04:00"),
        ("subtractFromDate", {"duration": 29}, "2024-02-09T10:00:00.000-05:00"),
        ("roundDate", {"toNearest": "week"}, "2024-03-04T00:00:00.000-05:00"),
        ("roundDate", {"mode": "roundUp"}, "2024-04-01T00:00:00.000-04:00"),
        ("extractDate", {"part": "week"}, 10),
        ("getTimeBetweenDates", {"units": ["day", "hour"]}, {"days": 2, "hours": 1}),
    ],
)
def test_version_2_works_in_the_workflows_zone(operation, parameters, expected):
    dates = {"date": DATE, "magnitude": DATE, "startDate": DATE, "endDate": "2024-03-11T15:00Z"}
    parameters = {"operation": operation, "outputFieldName": "out", **dates, **parameters}
    assert converted(2, parameters, "2024-03-09T15:00:00Z").json() == [{"out": expected}]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"toFormat": "Do MMM HH:mm", "options": {"toTimezone": "Asia/Tokyo"}}, "10th Mar 00:00"),
        ({"action": "calculate", "duration": 2, "timeUnit": "hours"}, "2024-03-09T17:00:00.000Z"),
    ],
)
def test_version_1_speaks_moments_formats(parameters, expected):
    (json,) = converted(1, {"value": DATE, **parameters}, "2024-03-09T15:00:00Z").json()
    assert json["data"] == expected


@pytest.mark.parametrize("date", ["soon", "={{ $json.absent }}"])
def test_what_is_no_date_fails_and_is_never_taken_for_now(date):
    assert "is not a date" in converted(2, {"operation": "addToDate", "magnitude": date}, 0).error
