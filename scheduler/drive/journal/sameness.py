"""Whether a request that a node makes now is one that it made before.

A node that is entered again does not build quite the same bytes. It reads another clock, its
secrets may have been renewed, and in a retry the run has another id. Those differences do not
count, and every other one does. A time in a request is taken for a reading of the clock only if it
has moved on as far as the clock has, so that two appointments, or two ids that look like times,
are not confused.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256

from ....engine.journal import Call, Journal
from ....nodes.sdk.moments import to_millis
from ..live_run import LiveRun

SLACK_MS = 5000
"""For the time between reading the clock and logging a call, and for whole seconds."""

_COLON = rb"(?::|%3[Aa])"
_MOMENT = re.compile(
    rb"""(?<!\d) (?:
        (?: (?P<date> \d{4}-\d\d-\d\d ) (?: [T _+] | %%20 ) )?
        (?P<hour> \d\d? ) %b (?P<minute> \d\d ) (?: %b (?P<second> \d\d ) (?: \.\d+ )? )?
      | (?P<compact> \d{4}-?\d\d-?\d\d [T_-]? \d\d-?\d\d-?\d\d )  # as in a file's name
      | (?P<since_1970> (?: 1[6-9] | 2\d ) \d{8} ) (?: \d{3} | \.\d+ )?
    ) (?!\d)"""
    % (_COLON, _COLON),
    re.VERBOSE,
)
_SIGNATURE = re.compile(rb"signature(?:=|%3[Dd])[0-9a-f]{64}")
_HALF_A_DAY_MS = 12 * 3_600_000
_TWO_YEARS_MS = 2 * 365 * 24 * 3_600_000


class Sameness:
    """For one entry into a node."""

    def __init__(self, run: LiveRun, journal: Journal) -> None:
        self._run = run
        self._journal = journal
        self._run_ids = [each.encode() for each in (run.id, *self._journal.origins)]

    def form(self, data: bytes) -> bytes:
        """A digest of the JSON without all that may differ. Equal requests have one form."""
        return sha256(_MOMENT.sub(b"", self._steady(data))).digest()

    def moves_with_the_clock(self, recorded: bytes, asked: bytes, call: Call) -> bool:
        """For two requests of one form, of which the first was sent as that call."""
        if recorded == asked:
            return True
        now = self._run.services.clock.now()
        least, most = self._journal.interrupted_at - call.first_sent_at, now - call.built_after
        pairs = zip(
            *(_MOMENT.finditer(self._steady(each)) for each in (recorded, asked)), strict=True
        )
        return all(
            old[0] == new[0]
            or any(
                least - slack <= gap <= most + slack for gap, slack in _gaps(old, new, now, least)
            )
            for old, new in pairs
        )

    def _steady(self, data: bytes) -> bytes:
        if len(self._run_ids) > 1:
            data = _SIGNATURE.sub(b"", data)
            for run_id in self._run_ids:
                data = data.replace(run_id, b"")
        return self._run.payloads.secrets.mask_bytes(data)


def _gaps(
    old: re.Match[bytes], new: re.Match[bytes], now: int, least: int
) -> Iterator[tuple[int, int]]:
    """How far the new moment may lie after the old, with the slack that its form needs."""
    try:
        before, after = _milliseconds(old), _milliseconds(new)
    except ValueError:
        return
    if new["since_1970"] and abs(after - now) > _TWO_YEARS_MS:
        return
    slack = SLACK_MS + (60_000 if new["hour"] and not new["second"] else 0)
    if new["hour"] and not new["date"]:  # a time of day, perhaps of twelve hours
        start = least - slack
        yield start + (after - before - start) % _HALF_A_DAY_MS, slack
    else:
        yield after - before, slack


def _milliseconds(moment: re.Match[bytes]) -> int:
    """In whatever zone it is written."""
    if moment["since_1970"]:
        return int(moment["since_1970"]) * 1000
    digits = re.sub(rb"\D", b"", moment["compact"] or moment["date"] or b"19700101")
    if moment["hour"]:
        digits += moment["hour"].zfill(2) + moment["minute"] + (moment["second"] or b"00")
    return to_millis(datetime.strptime(f"{digits.decode()}Z", "%Y%m%d%H%M%S%z"))
