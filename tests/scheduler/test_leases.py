"""A lease passes to another process only once its holder is gone, and then fences that out."""

import pytest

from stepfold.scheduler.leases import Lease, LeaseRecord, Superseded
from stepfold.scheduler.triggers.cursors import CURSORS
from stepfold.scheduler.triggers.records import CONNECTIONS, REGISTRATIONS
from stepfold.store.interface import Conflict
from stepfold.store.records import Records
from stepfold.store.rows import Change, Write
from support import VirtualClock, complete, running

THINGS = Records("things", LeaseRecord)


def test_a_lease_with_a_limit_passes_on_and_its_old_holder_can_commit_nothing(tmp_path):
    async def scenario():
        clock = VirtualClock()
        async with running(tmp_path / "db", clock) as one, running(tmp_path / "db", clock) as two:
            old, new = (Lease(each.services, THINGS, "a", LeaseRecord()) for each in (one, two))
            assert await old.take(limit_ms=1000)
            assert not await new.take()
            fence = old.fence()
            clock.ms += 1000
            assert await new.take()
            with pytest.raises(Conflict):
                await one.services.writer.write(Write(changes=[fence]))
            with pytest.raises(Superseded):
                old.release()

    complete(scenario())


@pytest.mark.parametrize(
    ("records", "fields", "expected"),
    [
        (
            CONNECTIONS,
            '"owner":"gone","is_open":true,"problem":null,"hash":"h","version":2',
            {"owner": "gone", "hash": "h"},
        ),
        (
            REGISTRATIONS,
            '"hash":"h","base_url":"http://a.test","is_done":true,"failures":0,"not_before":7',
            {"owner": None, "hash": "h", "base_url": "http://a.test", "is_done": True},
        ),
        (
            CURSORS,
            '"positions":[{"rule":{"type":"Cron","expression":"* * * * *"},"due":9}],"version":5',
            {"due": 9},
        ),
    ],
)
def test_the_records_of_triggers_in_format_1_are_read(tmp_path, records, fields, expected):
    async def scenario():
        async with running(tmp_path / "db") as runtime:
            stored = f'{{"workflow":"w","node":"N",{fields}}}'.encode()
            change = Change(records.scope, '["w","N"]', stored)
            await runtime.services.writer.write(Write(changes=[change]))
            return records.all(runtime.store)

    ((name, record),) = complete(scenario()).items()
    assert record.id.name == name
    assert {field: getattr(record, field) for field in expected} == expected
