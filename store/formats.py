"""The versions of the stored format, and what an upgrade does to the rows of any kind of store.

Format 2 has more events than format 1, among them `RunErased`, and knows which workflows are still
needed. It also keeps the rows of data tables in a table of their own. All else of format 1 is valid
in it as it is, so a store can be read before its upgrade.
"""

import re
from datetime import UTC, datetime

import msgspec

from ..engine.data import Millis
from ..engine.errors import Refusal
from .data_tables import move_out_of_pages
from .log_format import DIGEST_PATTERN, erasure_after
from .rows import EventRow
from .tables import Tables
from .workflows import KEPT

FORMAT_VERSION = 2
FIRST_TO_LOG_ERASURES = 2
FIRST_WITH_TABLE_ROWS = 2
FIRST_WITH_ROSTER = 2

LAST_OLD_START = ("formats", "last start in format 1")
"""A record, in a store that has been upgraded, of when the last run before that began."""
ERASURES_SCOPE = "erasures"
UNKNOWN_ERASER = "someone, at some time before this upgrade"

_ERASED = """select events.* from runs join events on run = id and events.seq = runs.seq
    where length(salt) = 0 and type = 'RunFinished'"""
_HOLDERS_OF_HASHES = """select value from records where scope in ('deployments', 'registrations')
    union all select body from inbox"""
_ADD_RECORD = "insert into records values (?, ?, ?, 1) on conflict do nothing"


def check_known(version: int, name: object) -> None:
    if version > FORMAT_VERSION:
        raise Refusal(
            f"{name} has format {version}, which is newer than this stepfold's "
            f"(format {FORMAT_VERSION}). Upgrade stepfold to open it"
        )


def in_use(name: object, owners: list[str]) -> Refusal:
    return Refusal(
        f"{name} must be upgraded to format {FORMAT_VERSION}, but an older stepfold is still "
        f"running on it, and could not read it then. Stop that first: {', '.join(owners)}"
    )


def upgrade_rows(tables: Tables, now: Millis) -> None:
    """Call it in the transaction that raises the version."""
    execute = tables.execute
    for last in map(EventRow._make, execute(_ERASED)):
        erasure = erasure_after(last, UNKNOWN_ERASER, now)
        execute("insert into events values (?, ?, ?, ?, ?, ?, ?)", *erasure)
        execute("update runs set seq = ? where id = ?", erasure.seq, erasure.run)
        entry = {
            "id": last.run,
            "by": UNKNOWN_ERASER,
            "at": datetime.fromtimestamp(now / 1000, UTC),
        }
        execute(_ADD_RECORD, ERASURES_SCOPE, last.run, msgspec.json.encode(entry))

    held = b"".join(value for (value,) in execute(_HOLDERS_OF_HASHES))
    for name in set(re.findall(rb'"hash":"(%b)"' % DIGEST_PATTERN, held)):
        execute(_ADD_RECORD, KEPT, name.decode(), b"")
    ((last_start,),) = execute("select coalesce(max(started_at), 0) from runs")
    execute(_ADD_RECORD, *LAST_OLD_START, str(last_start).encode())
    move_out_of_pages(tables)
