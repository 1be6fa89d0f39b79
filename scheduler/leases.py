"""A lease on a named thing: a record that names its holder, and is held as long as the holder is.

A lease needs no renewing of its own. A process holds it for as long as the store counts that
process as alive. A run holds it until the commit that ends the run, whichever processes drive it.

A process that has been frozen may wake up and believe that it still holds a lease. So the holder
puts the lease's `fence` in each of its commits, and the store refuses them once the lease has
passed to another. For that, the record's versions must never begin again, so it is never deleted.
"""

from typing import Generic, Protocol, Self, TypeVar

from msgspec import Struct, structs

from ..engine.data import Millis
from ..store.interface import Conflict, Store
from ..store.records import ABSENT, Records
from ..store.rows import Change, Write
from .clock import Clock
from .writer import Writer


class Superseded(Exception):
    """The lease has passed to another process."""


class Process(Protocol):
    store: Store
    writer: Writer
    clock: Clock
    owner: str


class LeaseRecord(Struct, frozen=True, kw_only=True):
    """A subclass adds what the holders of its kind of lease have to tell each other."""

    owner: str | None = None
    until: Millis | None = None
    """A limit, which frees a lease that a live process was unable to give back."""

    def taken_by(self, owner: str, until: Millis | None) -> Self:
        return structs.replace(self, owner=owner, until=until)


R = TypeVar("R", bound=LeaseRecord)


class Lease(Generic[R]):
    """One lease, as one process deals with it. `blank` stands in until there is a record."""

    def __init__(self, process: Process, records: Records[R], name: str, blank: R) -> None:
        self._process = process
        self._records = records
        self._name = name
        self._blank = blank

    def record(self) -> R:
        return self._read()[0]

    def holder(self, record: R) -> str | None:
        now = self._process.clock.now()
        is_in_time = record.until is None or now < record.until
        is_held = record.owner and is_in_time and self._process.store.holds_lease(record.owner, now)
        return record.owner if is_held else None

    def is_anothers(self, record: R) -> bool:
        return record.owner != self._process.owner and self.holder(record) is not None

    async def take(self, limit_ms: int | None = None) -> bool:
        """False if another process holds it, or has just been quicker."""
        process, (record, version) = self._process, self._read()
        if self.is_anothers(record):
            return False
        taken = record.taken_by(process.owner, limit_ms and process.clock.now() + limit_ms)
        change = self._records.put(self._name, taken, version)
        try:
            await process.writer.write(Write(changes=[change]))
        except Conflict:
            return False
        return True

    def fence(self, **fields: object) -> Change:
        """Sets those fields, and is refused if anyone changes the record from now on.

        Raises `Superseded` if the lease has passed to another process already.
        """
        record, version = self._read()
        if record.owner != self._process.owner:
            raise Superseded
        return self._records.put(self._name, structs.replace(record, **fields), version)

    def release(self, **fields: object) -> Change:
        """The fence of the holder's last commit, which gives the lease up."""
        return self.fence(owner=None, until=None, **fields)

    def _read(self) -> tuple[R, int]:
        record, version = self._records.read(self._process.store, self._name)
        return record or self._blank, version


_PLACES = Records("places", str)
"""The leases that runs hold, each with its run's id. A workflow that allows N runs at once has N
places. A place is taken in the commit that admits a run and given up in the one that ends it, so
the limit holds across processes and crashes. The run's own log is its fence."""


def taking_place(workflow: str, place: int, run_id: str) -> Change:
    return _PLACES.under(workflow).put(str(place), run_id, ABSENT)


def giving_up_place(workflow: str, place: int) -> Change:
    return _PLACES.under(workflow).delete(str(place))


def has_place(store: Store, workflow: str, run_id: str) -> bool:
    return run_id in _PLACES.under(workflow).all(store).values()


def free_places(store: Store, workflow: str, limit: int) -> list[int]:
    """Fewer than are unused, if runs from before the limit was lowered hold places above it."""
    taken = _PLACES.under(workflow).all(store)
    unused = [place for place in range(limit) if str(place) not in taken]
    return unused[: max(0, limit - len(taken))]
