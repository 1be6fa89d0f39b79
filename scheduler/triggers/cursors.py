"""Where each schedule stands: the next tick of each of its rules.

A cursor is a record that moves on in the commit that stores the tick's run, under a version check.
So a tick has one run, however many processes try, and wherever one of them dies.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import chain, groupby
from zoneinfo import ZoneInfo

from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers.timetable import Missed, Rule, Timetable
from ...store.interface import Store
from ...store.records import Records
from ...store.rows import Change
from .records import TriggerId


class Position(Struct, frozen=True):
    rule: Rule
    due: Millis


class Cursor(Struct, frozen=True):
    workflow: str
    node: NodeName
    timezone: str = "UTC"
    positions: tuple[Position, ...] = ()
    """None once the trigger is off. The record stays, so that its versions never begin again."""
    missed: Missed = "one"
    grace_ms: int | None = None

    @property
    def id(self) -> TriggerId:
        return TriggerId(self.workflow, self.node)

    @property
    def due(self) -> Millis | None:
        return min((each.due for each in self.positions), default=None)

    def ticks(self) -> Iterator[Millis]:
        """From the next one on. Rules that meet make one tick."""
        return (tick for tick, _ in groupby(merge(*map(self._ticks_of, self.positions))))

    def past(self, moment: Millis) -> "Cursor":
        """With every tick up to that moment behind it."""
        zone = ZoneInfo(self.timezone)
        dues = ((each.rule, each.rule.skip(each.due, moment, zone)) for each in self.positions)
        positions = tuple(Position(rule, due) for rule, due in dues if due is not None)
        return structs.replace(self, positions=positions)

    def set_to(self, timetable: Timetable, timezone: str, now: Millis) -> "Cursor":
        """A rule that it has already keeps its place. A new one begins after now."""
        zone = ZoneInfo(timezone)
        known = {each.rule: each.due for each in self.positions if timezone == self.timezone}
        dues = {rule: known.get(rule) or rule.first(now, zone) for rule in timetable.rules}
        return structs.replace(
            self,
            timezone=timezone,
            positions=tuple(Position(rule, due) for rule, due in dues.items() if due is not None),
            missed=timetable.missed,
            grace_ms=timetable.grace_ms,
        )

    def saving(self, version: int) -> Change:
        return CURSORS.put(self.id.name, self, version)

    def turning_off(self) -> Change:
        return CURSORS.put(self.id.name, structs.replace(self, positions=()))

    def _ticks_of(self, position: Position) -> Iterator[Millis]:
        return chain([position.due], position.rule.following(position.due, ZoneInfo(self.timezone)))


CURSORS = Records("schedules", Cursor)


def read_cursor(store: Store, trigger: TriggerId) -> tuple[Cursor, int]:
    """With the version of its record."""
    cursor, version = CURSORS.read(store, trigger.name)
    return cursor or Cursor(*trigger), version


def live_cursors(store: Store) -> list[Cursor]:
    return [each for each in CURSORS.all(store).values() if each.positions]
