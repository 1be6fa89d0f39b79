"""Tells a change in a node's work from what only the clock and chance have changed.

A log has the time at which a step began and the seed of its random numbers, but not each reading
of the clock, and some nodes draw from the system. So a node that is run again may give a slightly
different value. To find out whether that matters, the recorded version of the node is run too:

- under the same clock and seed as the new version, which gives the *baseline*;
- *shaken*, under other clocks and seeds, which shows the values that depend on those.

A new value is noise only if it equals the baseline's and depends on the clock or the seed. The
recorded value then takes its place, so later nodes get what they got then. A few values, such as
ciphertexts, come out anew whatever the seed. They are noise only for a node whose work is the same,
since that node is its own baseline.
"""

from msgspec import UNSET, Struct

from ...audit.changes import changes_in
from ...nodes.sdk.values import Value, is_array, is_object


def is_same(a: Value, b: Value) -> bool:
    """To Python, true equals 1. Equal text rules that out at once."""
    return a == b and (repr(a) == repr(b) or next(changes_in("", a, b), None) is None)


class Noise(Struct, frozen=True):
    """What the recorded version gives in one place. It is unset where that has nothing."""

    baseline: Value
    shaken: list[Value]
    is_approximate: bool = False
    """The baseline lacked something that the run had, such as a credential or a variable's old
    value. So whatever it does not reproduce is put down to that."""

    def at(self, key: str | int) -> "Noise":
        shaken = [_part(each, key) for each in self.shaken]
        return Noise(_part(self.baseline, key), shaken, self.is_approximate)

    def steadied(self, recorded: Value, new: Value) -> Value:
        """The new value, with the recorded one wherever the two differ only by noise."""
        if is_same(recorded, new):
            return recorded
        if is_object(recorded) and is_object(new) and self._has_steady_keys:
            parts = (
                (key, self.at(key).steadied(recorded.get(key, UNSET), new.get(key, UNSET)))
                for key in new | recorded
            )
            return {key: part for key, part in parts if part is not UNSET}
        if is_array(recorded) and is_array(new) and len(recorded) == len(new):
            pairs = enumerate(zip(recorded, new, strict=True))
            return [self.at(index).steadied(*pair) for index, pair in pairs]
        if self._explains(new):
            return recorded
        return self._steadied_in_part(recorded, new)

    def _steadied_in_part(self, recorded: Value, new: Value) -> Value:
        """A list that has grown or shrunk keeps its new length."""
        if not (is_array(recorded) and is_array(new)):
            return new
        pairs = enumerate(zip(recorded, new, strict=False))
        return [*(self.at(index).steadied(*pair) for index, pair in pairs), *new[len(recorded) :]]

    @property
    def _has_steady_keys(self) -> bool:
        """Not if the clock or chance chooses an object's keys."""
        baseline, others = self.baseline, filter(is_object, self.shaken)
        return not is_object(baseline) or all(each.keys() == baseline.keys() for each in others)

    def _explains(self, new: Value) -> bool:
        baseline = self.baseline
        return is_same(new, baseline) and (
            self.is_approximate or not all(is_same(each, baseline) for each in self.shaken)
        )


def _part(value: Value, key: str | int) -> Value:
    if isinstance(key, int):
        return value[key] if is_array(value) and key < len(value) else UNSET
    return value.get(key, UNSET) if is_object(value) else UNSET
