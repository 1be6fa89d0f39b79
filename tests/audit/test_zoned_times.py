"""Readers get a Python step's times as plain RFC 3339, and its code still gets their zones."""

from datetime import datetime
from zoneinfo import ZoneInfo

from stepfold import Flow, VirtualRuntime, step, workflow
from stepfold.audit.times import with_plain_times
from support.api import Api
from support.audit import read_out

MEETING = datetime(2027, 3, 25, 9, tzinfo=ZoneInfo("Europe/Berlin"))
PLAIN = "2027-03-25T09:00:00+01:00"


@step
def book(at: datetime) -> datetime:
    return at


@workflow
async def meeting(flow: Flow, at: datetime) -> datetime:
    booked = await flow.run(book, at)
    flow.report({"booked": booked})
    await flow.wait_for("agreed", about=booked)
    return booked


def test_no_command_and_no_reply_of_the_api_shows_the_stored_form(tmp_path):
    db = tmp_path / "db"
    with VirtualRuntime(db) as runtime:
        waiting, done = (runtime.start(meeting, MEETING) for _ in "12")
        runtime.signal(done.id, "agreed", True)
        assert runtime.result(done).tzinfo == MEETING.tzinfo
    commands = [["show"], ["show", "--json"], ["history"], ["replay", "--step", 3]]
    shown = [read_out(db, *words, run.id) for words in commands for run in (waiting, done)]
    with Api(db) as api:
        paths = [f"/runs/{waiting.id}", f"/runs/{done.id}", f"/runs/{done.id}/outline"]
        shown += [str(api("GET", path)) for path in paths]
    for text in shown:
        assert (PLAIN in text, "[_fold" in text) == (True, False), text


def test_a_users_own_text_and_the_digits_of_numbers_stay():
    json = b'["at %b[Europe/Berlin][_fold=0]", "7[_fold=1]", 1.10]' % PLAIN.encode()
    assert with_plain_times(json) == json
